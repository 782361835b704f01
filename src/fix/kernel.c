#include "fix/kernel.h"

#include "base/pattern.h"
#include "findings/frames.h"

/* The first row counts that has the struct, and one of the functions in the stack. Either may be NULL. Where
 * the struct is unknown, `users` stands in for it, and must match the innermost function that is no lock's.
 */
static const struct kernel_use {
    const char *types, *functions, *users, *advice;
} uses[] = {
    { "file", "*_sys_@(accept*|recv*|send*)", NULL,
      "threads use one socket, and each call counts a reference to it. Give each thread its own, with "
      "SO_REUSEPORT" },
    { "file", "*_sys_epoll_*", NULL,
      "threads use one epoll instance, and each call counts a reference to it. Give each thread its own" },
    { "file", NULL, "@(__fget*|fget*|fdget*|fput*|__fdget*)",
      "threads use one open file, and each call counts a reference to it. Open it once for each thread" },
    { "@(files_struct|fdtable)", NULL,
      "@(alloc_fd|fd_install|?(file_)close_fd*|pick_file|get_unused_fd_flags)",
      "threads open and close files in one table of descriptors. Keep files open and use them again, or use "
      "processes, which have a table each" },
    { "@(dentry|path|mount|vfsmount)", NULL, "@(dput|dget*|__legitimize_*|__d_lookup*|path_@(get|put))",
      "threads look up the same path, and each time count a reference to it. Open it once and keep the "
      "descriptor, or give each thread a file or a directory of its own" },
    { "@(cred|user_struct|ucounts|?(aa_)label|aa_profile)", NULL, NULL,
      "threads have one set of credentials, and each file that they open counts a reference to it. Keep "
      "files open, or use processes" },
    { "@(fs_struct|signal_struct|sighand_struct|?(thread_group_)cputimer)", NULL, NULL,
      "threads share what the kernel keeps for their process. Make these calls less often, or use "
      "processes" },
    { NULL, "@(flush_tlb_*|native_flush_tlb_*)", NULL,
      "each change to the mappings interrupts the process's other CPUs, to flush their TLBs. Keep memory and "
      "use it again, in place of munmap, mprotect and madvise; or use processes" },
    { "@(mm_struct|vm_area_struct|maple_*|anon_vma|ptdesc|percpu_counter)",
      "@(*_sys_@(mmap*|munmap|mprotect|madvise|mremap|brk)|handle_mm_fault|do_user_addr_fault|do_page_fault)",
      "@(mas_*|vma_*|*_vma*|?(vm_)mmap_*|*munmap*)",
      "threads change one address space. Map memory once and use it again, with fewer and larger mappings; "
      "or use processes, which have one each" },
    { "eventpoll", NULL, "@(ep_*|do_epoll_*)",
      "threads use one epoll instance. Give each thread its own, with its share of the descriptors" },
    { "@(pipe_inode_info|pipe_buffer)", NULL, "*pipe_@(read|write)",
      "threads use one pipe. Move more in each call, or give each pair a pipe of its own" },
    { "eventfd_ctx", NULL, "eventfd_*",
      "threads use one eventfd. Signal once for a batch, or give each thread its own" },
    { "@(sock|socket|*_sock|sk_buff_head|request_sock_queue)", NULL, NULL,
      "threads use one socket, or its two ends. Give each thread its own, with SO_REUSEPORT for a listening "
      "one; or move more in each call" },
    { "@(mem_cgroup*|memcg_*|obj_cgroup|page_counter|cgroup*|task_group|percpu_ref*)", NULL,
      "@(page_counter_*|try_charge_memcg)",
      "threads charge one cgroup's counters. Allocate and free less often, or put the processes in cgroups "
      "of their own" },
    { "@(inode|*_inode?(_info)|super_block)", NULL, NULL,
      "threads use one file or directory. Give each thread its own, or do more in each call" },
    { "@(address_space|xarray|xa_node|folio|page)", "@(filemap_*|shmem_*|generic_perform_write)",
      "@(filemap_*|folio_*|xas_*)",
      "threads use the same pages of one file's cache. Read larger blocks and keep them, map the file, or "
      "give each thread a file of its own" },
    { "@(zone|lruvec|pglist_data)", NULL, NULL,
      "threads take pages from the kernel and give them back. Keep memory and use it again, or use huge "
      "pages" },
};

static bool passes_through(const struct finding_stack *stack, const char *functions)
{
    for (size_t i = 0; i < stack->frame_count && stack->frames[i].in_kernel; i++)
        if (pattern_matches_name(functions, stack->frames[i].function))
            return true;
    return false;
}

static const struct kernel_use *find_use(const struct memory_ref *ref)
{
    bool is_typed = ref->type && ref->type->kind == TYPE_STRUCT;
    const char *type = is_typed ? strrchr(ref->type->name, ' ') : NULL;
    for (const struct kernel_use *use = uses; use < uses + ARRAY_SIZE(uses); use++)
        if ((!use->types || (type ? pattern_matches_name(use->types, type + 1)
                                  : pattern_matches_name(use->users, ref->access->code.function))) &&
            (!use->functions || passes_through(ref->access->stacks, use->functions)))
            return use;
    return NULL;
}

bool kernel_advise(struct advice *advice)
{
    const struct naming *naming = advice->naming;
    const struct memory_ref *best = NULL;
    for (const struct memory_ref *ref = naming->refs; ref < naming->refs + naming->count; ref++)
        if (find_use(ref) && (!best || (COMPARE(ref->access->writes, best->access->writes)
                                            ?: COMPARE(ref->share, best->share)) > 0))
            best = ref;
    if (!best)
        return false;
    const struct finding_stack *stack = best->access->stacks;
    const char *entry = frames_kernel_entry(stack->frames, stack->frame_count);
    text_printf(&advice->text, "%s. ", find_use(best)->advice);
    if (entry && stack->caller)
        text_printf(&advice->text, "Most of it comes from %s%s. ", entry,
                    phrase_code(advice, &stack->frames[stack->caller]));
    return true;
}
