// expect: false-sharing low high
//! Safe code without atomics: each scoped thread borrows one element. Build the twin with `--cfg fixed`.
use std::thread;

#[derive(Clone, Copy, Default)]
#[cfg_attr(fixed, repr(align(128)))]
struct Digest {
    low: u32,
    high: u32,
}

impl Digest {
    #[inline(never)]
    fn update(&mut self, word: &[u8]) {
        for &byte in word {
            self.low = self.low.wrapping_add(byte as u32);
            self.high = self.high.wrapping_add(self.low);
        }
    }
}

fn main() {
    let scale: f64 = std::env::args().nth(1).map_or(1.0, |text| text.parse().unwrap());
    let passes = (10_000.0 * scale) as usize;
    let input: Vec<u8> = (0..16384u32).map(|i| (i * 31 % 251) as u8).collect();
    let mut digests = vec![Digest::default(); 2];
    thread::scope(|scope| {
        for digest in digests.iter_mut() {
            let input = &input[256..16128];
            scope.spawn(move || (0..passes).for_each(|_| input.chunks(4).for_each(|word| digest.update(word))));
        }
    });
    println!("{}", digests[0].high ^ digests[1].high);
}
