// lock_kinds mutex|rwlock|channel: two threads wait in one way for a third of a second.
use std::sync::{mpsc, Mutex, RwLock};
use std::time::Duration;

static PLAIN: Mutex<u64> = Mutex::new(0);
static READERS_AND_WRITER: RwLock<u64> = RwLock::new(0);

// That of std::hint is newer than Debian 12's compiler.
fn black_box(value: u64) -> u64 {
    unsafe { std::ptr::read_volatile(&value) }
}

#[inline(never)]
fn crunch(mut x: u64) -> u64 {
    for i in 0..black_box(1_000_000) {
        x = (x ^ x >> 7).wrapping_mul(i | 1);
    }
    black_box(x)
}

#[inline(never)]
fn take(kind: &str, id: u64) {
    if kind == "mutex" {
        let mut value = PLAIN.lock().unwrap();
        *value = crunch(*value);
    } else if id == 0 {
        let mut value = READERS_AND_WRITER.write().unwrap();
        *value = crunch(*value);
    } else {
        crunch(*READERS_AND_WRITER.read().unwrap());
    }
}

fn main() {
    let kind = &std::env::args().nth(1).unwrap();
    let (sender, receiver) = mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(move || receiver.iter().map(crunch).count());
        for id in 0..2 {
            let sender = sender.clone();
            scope.spawn(move || {
                for _ in 0..100 {
                    if kind == "channel" {
                        sender.send(crunch(crunch(crunch(id)))).unwrap();
                    } else {
                        take(kind, id);
                    }
                    std::thread::sleep(Duration::from_micros(300));
                }
            });
        }
        drop(sender);
    });
}
