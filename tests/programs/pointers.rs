// See pointers.c.
use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicU64, Ordering};

pub struct Slot {
    pub hits: AtomicU64,
    pub plain: UnsafeCell<u64>,
    pub pair: (u32, u32),
}

pub struct Board {
    pub slots: [Slot; 4],
}

#[no_mangle]
pub fn in_array(board: &Board, i: usize) {
    board.slots[i % 4].hits.fetch_add(1, Ordering::Relaxed); // want: pointers::Board, slots[].hits, board
}

#[no_mangle]
pub fn in_slice(slots: &mut [Slot], i: usize) {
    slots[i].pair.1 += 1; // want: pointers::Slot[], pair.1, *
}

#[no_mangle]
pub fn in_cell(slot: &Slot) {
    unsafe { *slot.plain.get() = 1 } // want: pointers::Slot, plain, slot
}

#[no_mangle]
pub fn in_arc(board: &std::sync::Arc<Board>) {
    board.slots[2].hits.fetch_add(1, Ordering::Relaxed); // want: *Arc<*, , board; pointers::Board, slots[2].hits, *
}
