// expect: none
//! Workers wait on a condition variable, and on channels, for jobs that seldom come. Two threads compute apart.
use std::sync::{mpsc, Condvar, Mutex};

static JOBS: Mutex<(u32, bool)> = Mutex::new((0, false));
static HAS_NEWS: Condvar = Condvar::new();

#[inline(never)]
fn chore(steps: u64) {
    let mut state = steps | 1;
    for _ in 0..steps {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
    }
    assert!(state != 0);
}

fn serve() {
    loop {
        let mut jobs = HAS_NEWS.wait_while(JOBS.lock().unwrap(), |(count, is_closed)| *count == 0 && !*is_closed).unwrap();
        if jobs.0 == 0 {
            return;
        }
        jobs.0 -= 1;
        drop(jobs);
        chore(20_000);
    }
}

fn main() {
    std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        scope.spawn(move || receiver.iter().for_each(chore));
        for _ in 0..6 {
            scope.spawn(serve);
        }
        scope.spawn(|| chore(500_000_000));
        for _ in 0..100 {
            chore(5_000_000);
            JOBS.lock().unwrap().0 += 1;
            HAS_NEWS.notify_all();
            sender.send(20_000).unwrap();
        }
        JOBS.lock().unwrap().1 = true;
        HAS_NEWS.notify_all();
    });
}
