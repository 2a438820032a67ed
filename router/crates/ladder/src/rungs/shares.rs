//! Divides room among parts of different sizes.

/// Returns the largest share for which all parts fit, if a part that is smaller takes only what it needs.
pub(super) fn largest(sizes: impl Iterator<Item = usize>, room: usize) -> usize {
    let mut sizes: Vec<_> = sizes.collect();
    sizes.sort_unstable();
    let mut left = room;
    for (position, size) in sizes.iter().enumerate() {
        let share = left / (sizes.len() - position);
        if *size > share {
            return share;
        }
        left -= size;
    }
    room
}

#[cfg(test)]
mod tests {
    #[test]
    fn small_parts_leave_their_room_to_the_large() {
        assert_eq!(super::largest([900, 10, 500, 30].into_iter(), 240), 100);
    }
}
