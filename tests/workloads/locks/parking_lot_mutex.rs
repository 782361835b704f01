// expect: true-sharing SHELF restock
// crate: parking_lot
//! parking_lot keeps its waiters in a table of its own, and a mutex is one byte.
use parking_lot::{const_mutex, Mutex};

static SHELF: Mutex<u64> = const_mutex(1);

#[inline(never)]
fn restock() {
    let mut stock = SHELF.lock();
    let mut state = *stock;
    for _ in 0..30_000 {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
    }
    *stock = state;
}

fn main() {
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..5_000).for_each(|_| restock()));
        }
    });
}
