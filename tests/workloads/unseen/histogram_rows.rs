// expect: false-sharing
//! Each thread counts the classes of its bytes in its own row of one flat vector. The twin's rows are longer.
use std::{hint::black_box, thread};

const CLASSES: usize = 4;
const ROW: usize = if cfg!(fixed) { 64 } else { CLASSES };

#[repr(align(128))]
struct Table([u32; 2 * ROW]);

#[inline(never)]
fn classify(row: &mut [u32], text: &[u8]) {
    for &byte in text {
        row[byte as usize % CLASSES] += 1;
    }
}

fn main() {
    let scale: f64 = std::env::args().nth(1).map_or(1.0, |text| text.parse().unwrap());
    let text: Vec<u8> = (0..8192u32).map(|i| (i.wrapping_mul(2654435761) >> 13) as u8).collect();
    let mut table = Box::new(Table([0; 2 * ROW]));
    thread::scope(|scope| {
        for row in table.0.chunks_mut(ROW) {
            let text = &text[128..8064];
            scope.spawn(move || (0..(50_000.0 * scale) as usize).for_each(|_| classify(row, text)));
        }
    });
    black_box(&table.0);
}
