"""Made-up sysfs trees, with the PMUs of each CPU family as their drivers describe them."""

from pathlib import Path

from . import spe

INTEL_FORMAT = {"format/event": "config:0-7", "format/umask": "config:8-15", "format/ldlat": "config1:0-15",
                "caps/max_precise": 3}
SKYLAKE = {"type": 4, "events/mem-loads": "event=0xcd,umask=0x1,ldlat=3", "events/mem-stores": "event=0xd0,umask=0x82",
           **INTEL_FORMAT}
P_CORE = SKYLAKE | {"events/mem-stores": "event=0xcd,umask=0x2", "events/mem-loads-aux": "event=0x03,umask=0x82"}
E_CORE = SKYLAKE | {"type": 10, "events/mem-loads": "event=0xd0,umask=0x5,ldlat=3",
                    "events/mem-stores": "event=0xd0,umask=0x6"}
IBS = {"type": 11, "format/cnt_ctl": "config:19"}
SPE_TYPE = 12
SPE = {"type": SPE_TYPE, "caps/min_interval": 1024, "format/ts_enable": "config:0", "format/pa_enable": "config:1",
       "format/pct_enable": "config:2", "format/jitter": "config:16", "format/branch_filter": "config:32",
       "format/load_filter": "config:33", "format/store_filter": "config:34", "format/event_filter": "config1:0-63",
       "format/min_latency": "config2:0-11"}
NEWER_SPE = SPE | {"format/inv_event_filter": "config3:0-63", "format/inv_data_src_filter": "config4:0-63"}

PMUS = {
    "none": {},
    "nehalem": {"cpu": {"type": 4, "events/mem-loads": "event=0x0b,umask=0x10,ldlat=3", **INTEL_FORMAT}},
    "skylake": {"cpu": SKYLAKE},
    "no-pebs": {"cpu": SKYLAKE | {"caps/max_precise": 0}},
    "sapphire-rapids": {"cpu": P_CORE},
    "alder-lake": {"cpu_core": P_CORE | {"cpus": 0}, "cpu_atom": E_CORE | {"cpus": 1}},
    "zen2": {"ibs_op": IBS},
    "zen5": {"ibs_op": IBS | {"format/swfilt": "config2:0", "format/ldlat": "config1:0-11", "caps/ldlat": 1}},
    "power9": {"cpu": {"type": 4, "format/event": "config:0-51", "events/mem-loads": "event=0x34340401e0",
                       "events/mem-stores": "event=0x343c0401e0"}},
    "neoverse": {"arm_spe_0": SPE | {"cpumask": "0-1"}},
    "newer-spe": {"arm_spe_0": NEWER_SPE | {"cpumask": "0-1"}},
    "big-little": {"arm_spe_0": SPE | {"cpumask": 0},
                   "arm_spe_1": SPE | {"type": 13, "cpumask": 1, "caps/min_interval": 256}},
}
MIDRS = {"neoverse": [spe.N1, spe.N1], "big-little": [spe.N1, spe.V1]}


def make(directory, machine, online="0-1", amd_model=None, amd_family=0x19):
    """A tree for SYSFS_PATH, of a machine in PMUS with two CPUs."""
    files = {f"bus/event_source/devices/{pmu}/{name}": value
             for pmu, entries in (PMUS[machine] | {"software": {"type": 1}}).items() for name, value in entries.items()}
    files |= {"devices/system/cpu/online": online, "devices/system/cpu/present": "0-1",
              "devices/system/cpu/possible": "0-1"}
    for cpu, midr in enumerate(MIDRS.get(machine, [])):
        files[f"devices/system/cpu/cpu{cpu}/regs/identification/midr_el1"] = f"{midr:#018x}"
    if amd_model is not None:
        files["devices/system/cpu/modalias"] = f"cpu:type:x86,ven0002fam{amd_family:04X}mod{amd_model:04X}:feature:,0"
    root = Path(directory).resolve() / f"sys-{machine}"
    for name, value in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{value}\n")
    # perf looks for a hybrid CPU's PMUs here as well.
    for pmu in PMUS[machine]:
        if not (root / "devices" / pmu).exists():
            (root / "devices" / pmu).symlink_to(root / "bus/event_source/devices" / pmu)
    return root
