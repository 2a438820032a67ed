//! Spreads work over rayon's thread pool, which has a thread for each core unless `RAYON_NUM_THREADS` sets a number.

/// Runs `work` on a thread of the pool. From there, handing a part of it to another thread is cheap.
pub(super) fn in_pool(work: &mut (dyn FnMut() + Send)) {
    rayon_core::scope(|_| work());
}

/// Cuts `items` into chunks of `length`, which must divide their number, and calls `work` with each and its index.
pub(super) fn for_each_chunk<T: Send>(items: &mut [T], length: usize, work: &(dyn Fn(usize, &mut [T]) + Sync)) {
    split(items, length, 0, work);
}

fn split<T: Send>(items: &mut [T], length: usize, first_index: usize, work: &(dyn Fn(usize, &mut [T]) + Sync)) {
    let half = items.len() / length / 2;
    if half == 0 {
        work(first_index, items);
        return;
    }
    let (front, back) = items.split_at_mut(half * length);
    rayon_core::join(|| split(front, length, first_index, work), || split(back, length, first_index + half, work));
}
