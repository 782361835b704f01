// expect: none
//! Jobs go back and forth over two channels. Whoever has one works on it, counting its steps atomically.
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{channel, Receiver, Sender};
use std::thread;

#[repr(align(128))]
struct Job {
    steps: AtomicU64,
    state: [u64; 15],
}

fn relay(turns: usize, inbox: Receiver<Box<Job>>, outbox: Sender<Box<Job>>) {
    for mut job in inbox.iter().take(turns) {
        for step in 0..30_000 {
            let count = job.steps.fetch_add(1, Ordering::Relaxed);
            job.state[step % 15] = (job.state[step % 15] ^ count).wrapping_mul(0x9e3779b97f4a7c15);
        }
        outbox.send(job).ok();
    }
}

fn main() {
    let scale: f64 = std::env::args().nth(1).map_or(1.0, |text| text.parse().unwrap());
    let turns = (9_000.0 * scale) as usize;
    let ((to_left, left_inbox), (to_right, right_inbox)) = (channel(), channel());
    for _ in 0..5 {
        to_left.send(Box::new(Job { steps: AtomicU64::new(0), state: [1; 15] })).unwrap();
    }
    let right = thread::spawn(move || relay(turns, right_inbox, to_left));
    relay(turns, left_inbox, to_right);
    right.join().unwrap();
}
