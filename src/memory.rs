//! Large buffers.

/// Zeros, on huge pages where Linux gives them only on request. First touching small pages costs more than filling them.
pub fn zeros<E: bytemuck::Zeroable>(len: usize) -> Vec<E> {
    let values = bytemuck::zeroed_vec::<E>(len);
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let (start, bytes) = (values.as_ptr().cast::<u8>(), size_of_val(&values[..]));
        if bytes >= 2 * HUGE_PAGE {
            let skipped = start.align_offset(HUGE_PAGE);
            #[allow(unsafe_code)]
            // SAFETY: the range lies within `values`, and this advice changes no contents. Failure is harmless.
            unsafe {
                let pages = (bytes - skipped) / HUGE_PAGE;
                libc::madvise(start.add(skipped).cast_mut().cast(), pages * HUGE_PAGE, libc::MADV_HUGEPAGE);
            }
        }
    }
    values
}

/// Whether a cache of this size may be kept: up to a quarter of the memory that is free, within a container's limit.
pub fn affords_cache(bytes: usize) -> bool {
    // Asking the system takes longer than filling a small cache.
    bytes <= 32 << 20 || {
        let mut system = sysinfo::System::new();
        system.refresh_memory();
        let limit = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
        bytes as u64 <= system.available_memory().min(limit) / 4
    }
}
