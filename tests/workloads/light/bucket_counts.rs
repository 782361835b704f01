// expect: true-sharing
// Both threads count in all of 600 padded buckets.
use std::sync::atomic::{AtomicU64, Ordering};

#[repr(align(128))]
struct Bucket(AtomicU64);

fn main() {
    let tables: Vec<Vec<Bucket>> = (0..2).map(|_| (0..600).map(|_| Bucket(AtomicU64::new(0))).collect()).collect();
    std::thread::scope(|scope| {
        for id in 0..2 {
            let table = &tables[if cfg!(fixed) { id } else { 0 }];
            scope.spawn(move || {
                let mut state = 3 + id as u64;
                for _ in 0..8_000_000 {
                    for _ in 0..50 {
                        state ^= state << 13;
                        state ^= state >> 7;
                        state ^= state << 17;
                    }
                    table[state as usize % 600].0.fetch_add(1, Ordering::Relaxed);
                }
            });
        }
    });
}
