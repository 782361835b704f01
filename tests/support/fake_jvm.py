"""The memory of a tiny JVM, with its tables, one compiled method and a few objects: seeds for fuzz_process.c."""

import struct
from collections import defaultdict

BASE = 0x10000
CODE, HEAP, REST = BASE + 0x400, BASE + 0x500, BASE + 0x600
SEGMENT_SHIFT, BLOB = 8, BASE + 0x308


class Image:
    """Every field is a word, and gets the next offset in its structure when it is first named."""

    def __init__(self):
        self.bytes = bytearray(REST - BASE)
        self.offsets = defaultdict(dict)
        self.statics = {}
        self.strings = {}

    def put(self, raw, at=None):
        if at is None:
            at = BASE + len(self.bytes)
            raw += bytes(-len(raw) % 8)
        self.bytes[at - BASE:at - BASE + len(raw)] = raw
        return at

    def words(self, *values, at=None):
        return self.put(struct.pack(f"={len(values)}Q", *values), at)

    def string(self, text):
        return self.strings.get(text) or self.strings.setdefault(text, self.put(text.encode() + b"\0"))

    def fields(self, values):
        """The bytes of a structure. The keys are like "Klass::_name", and all have one structure's offsets."""
        known = self.offsets[next(iter(values)).split("::")[0]]
        for name in values:
            known.setdefault(name, 8 * len(known))
        return struct.pack(f"={len(known)}Q", *(values.get(name, 0) for name in known))

    def symbol(self, text):
        return self.put(self.fields({"Symbol::_length": len(text)}) + text.encode())

    def finish(self, sizes, inner_offsets):
        rows = [(name, 0, offset) for known in self.offsets.values() for name, offset in known.items()]
        rows += [(name, 0, offset) for name, offset in inner_offsets.items()]
        rows += [(name, 1, self.words(value)) for name, value in self.statics.items()]
        rows = [(*map(self.string, name.split("::", 1)), is_static, where) for name, is_static, where in rows]
        types = [word for name, size in sizes.items() for word in (self.string(name), size)]
        self.words(self.words(*types, 0, 0), 16, 0, 8,
                   self.words(*(word for row in rows for word in row), 0, 0, 0, 0), 32, 0, 8, 0, 16, 24, 24, at=BASE)
        return bytes(self.bytes)


def add_class(image, version, name, layout, root=0, fields=()):
    """Each field is a name, a descriptor, an offset and access flags."""
    texts = ["Tally.java", "count", *(text for field in fields for text in field[:2])] if fields else []
    symbols = [image.symbol(text) for text in texts]
    pool = image.put(image.fields({"ConstantPool::_pool_holder": 0, "ConstantPool::_source_file_name_index": 1})
                     + struct.pack(f"={len(symbols) + 1}Q", 0, *symbols))
    numbered = [(3 + 2 * index, 4 + 2 * index, *field[2:]) for index, field in enumerate(fields)]
    if version < 21:
        slots = [slot for own, kind, offset, access in numbered for slot in (access, own, kind, 0, offset << 2 | 1, 0)]
        listed = {"InstanceKlass::_fields": image.put(struct.pack(f"=Q{len(slots)}H", len(slots), *slots)),
                  "InstanceKlass::_java_fields_count": len(fields)}
    else:
        stream = bytes(number + 1 for number in [len(fields), 0, *(part for row in numbered for part in (*row, 0))])
        listed = {"InstanceKlass::_fieldinfo_stream": image.put(struct.pack("=Q", len(stream)) + stream)}
    own_name = image.symbol(name)
    klass = BASE + len(image.bytes)
    image.put(image.fields({"Klass::_name": own_name, "Klass::_layout_helper": layout, "Klass::_super": root,
                            "Klass::_primary_supers[0]": root or klass, "InstanceKlass::_constants": pool, **listed}))
    image.words(klass, at=pool)
    return klass, pool


def add_method(image, version, pool):
    method = image.words(image.put(image.fields({
        "ConstMethod::_constants": pool, "ConstMethod::_name_index": 2, "ConstMethod::_constMethod_size": 7,
        "ConstMethod::_code_size": 8, "ConstMethod::_flags": 1}) + bytes(8) + b"\x05\xff\x09\x05\x00"))
    stream = bytes([0, *(number + (version >= 20) for number in (0, 1, 1, 1, 1, 5))]).ljust(8, b"\0")
    metadata = image.put(struct.pack("=Q", method) + stream + struct.pack("=4Q", 8, 1, 40, 4))
    header = {"CodeBlob::_name": image.string("nmethod"), "CodeBlob::_code_offset": CODE - BLOB,
              "CodeBlob::_data_offset": HEAP - BLOB, "CodeBlob::_frame_size": 4, "nmethod::_compile_id": 1,
              "nmethod::_method": method}
    if version < 23:
        header |= {"nmethod::_metadata_offset": metadata - BLOB, "CompiledMethod::_scopes_data_begin": metadata + 8,
                   "nmethod::_scopes_pcs_offset": metadata + 16 - BLOB,
                   "nmethod::_dependencies_offset": metadata + 48 - BLOB}
    else:
        header |= {"nmethod::_immutable_data": image.put(struct.pack("=4Q", 8, 1, 40, 4) + stream),
                   "nmethod::_scopes_data_offset": 32, "nmethod::_immutable_data_size": 40,
                   "CodeBlob::_mutable_data": metadata}
    image.put(image.fields(header), BLOB)
    spaces = [image.fields({"VirtualSpace::_low": low, "VirtualSpace::_high": HEAP})
              for low in (BLOB - 8, image.put(b"\0\1"))]
    heap = image.put(b"".join(spaces) + struct.pack("=Q", SEGMENT_SHIFT))
    image.statics["CodeCache::_heaps"] = image.put(image.fields({"GrowableArrayBase::_len": 1,
                                                                 "GrowableArray<int>::_data": image.words(heap)}))


def image(version):
    jvm = Image()
    root, _ = add_class(jvm, version, "java/lang/Object", 16)
    tally, pool = add_class(jvm, version, "a/Tally", 24, root, [("n", "J", 16, 0x40), ("all", "[I", 32, 8)])
    longs, _ = add_class(jvm, version, "[J", 0xC010_0B03, root)
    mirror, _ = add_class(jvm, version, "java/lang/Class", 24, root)
    add_method(jvm, version, pool)
    jvm.words(1, tally, 0, jvm.words(HEAP) + 2, tally, 0, 1, longs | 4 << 32, 0, 0, 0, 0, 1, mirror, tally, at=HEAP)
    jvm.statics |= {"Universe::_collectedHeap": jvm.put(jvm.fields({"MemRegion::_start": HEAP,
                                                                    "MemRegion::_word_size": 32})),
                    "Abstract_VM_Version::_vm_major_version": version, "java_lang_Class::_klass_offset": 16}
    return jvm.finish({"nmethod": 96, "ConstMethod": 40, "ConstantPool": 16, "PcDesc": 16, "HeapBlock": 8,
                       "ObjectMonitor": 64},
                      {"Symbol::_body": 8, "Array<int>::_length": 0, "Array<u1>::_data": 8, "Array<u2>::_data": 8,
                       "Method::_constMethod": 0, "ObjectMonitor::_object": 0, "PcDesc::_pc_offset": 0,
                       "PcDesc::_scope_decode_offset": 8, "CodeHeap::_memory": 0, "CodeHeap::_segmap": 16,
                       "CodeHeap::_log2_segment_size": 32})
