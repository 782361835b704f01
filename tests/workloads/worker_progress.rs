// expect: false-sharing steps
//! Each worker publishes its progress in an atomic of its own. Build the twin with `--cfg fixed`.
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::Arc;
use std::thread;

const WORKERS: usize = 4;

#[derive(Default)]
#[cfg_attr(fixed, repr(align(128)))]
struct Progress {
    steps: AtomicU64,
}

#[derive(Default)]
#[repr(align(128))]
struct Board {
    workers: [Progress; WORKERS],
}

fn follow_collatz(start: u64, progress: &Progress) {
    let mut value = start;
    while value != 1 {
        value = if value % 2 == 0 { value / 2 } else { 3 * value + 1 };
        progress.steps.fetch_add(1, Ordering::Relaxed);
    }
}

fn main() {
    let scale: f64 = std::env::args().nth(1).map_or(1.0, |text| text.parse().unwrap());
    let starts = (150_000.0 * scale) as u64;
    let board = Arc::new(Board::default());
    let threads: Vec<_> = (0..WORKERS)
        .map(|id| {
            let board = Arc::clone(&board);
            thread::spawn(move || (1..starts).for_each(|start| follow_collatz(start, &board.workers[id])))
        })
        .collect();
    threads.into_iter().for_each(|thread| thread.join().unwrap());
    println!("{}", board.workers[0].steps.load(Ordering::Relaxed));
}
