// expect: none
// Rayon sorts, updates and sums one array again and again. Its pieces change threads between the passes.
// crate: rayon
use rayon::prelude::*;
fn main() {
    let mut cells: Vec<u64> = (0..60_000).collect();
    let mut total = 0u64;
    for _ in 0..900 {
        cells.par_iter_mut().for_each(|c| for _ in 0..6 { *c = (*c ^ (*c >> 29)).wrapping_mul(0xbf58476d1ce4e5b9).wrapping_add(1) });
        cells.par_sort_unstable();
        total ^= cells.par_iter().map(|c| c >> 20).sum::<u64>();
    }
    std::hint::black_box(total);
}
