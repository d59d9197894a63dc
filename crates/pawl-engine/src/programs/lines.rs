//! A program's output, cut into lines in bounded memory.

/// In bytes. The rest of a longer line is dropped.
const LONGEST_LINE: usize = 64 << 10;

/// A carriage return ends a line too, as progress meters use it. Empty lines are left out.
#[derive(Default)]
pub(crate) struct Lines {
    unfinished: Vec<u8>,
}

impl Lines {
    /// Calls `take` with each line that these bytes complete.
    pub(crate) fn push(&mut self, bytes: &[u8], take: &mut impl FnMut(String)) {
        for (index, piece) in bytes.split(|byte| b"\r\n".contains(byte)).enumerate() {
            if index > 0 {
                self.flush(take);
            }
            let room = LONGEST_LINE - self.unfinished.len();
            self.unfinished.extend(&piece[..piece.len().min(room)]);
        }
    }

    pub(crate) fn flush(&mut self, take: &mut impl FnMut(String)) {
        if !self.unfinished.is_empty() {
            take(String::from_utf8_lossy(&self.unfinished).into());
            self.unfinished.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(bytes: &[u8], piece: usize) -> Vec<String> {
        let (mut splitter, mut lines) = (Lines::default(), Vec::new());
        bytes.chunks(piece).for_each(|piece| splitter.push(piece, &mut |line| lines.push(line)));
        splitter.flush(&mut |line| lines.push(line));
        lines
    }

    #[test]
    fn the_lines_are_the_same_wherever_the_output_was_cut() {
        for piece in 1..20 {
            assert_eq!(lines("één\r\ntwo\r50%\n\nlast".as_bytes(), piece), ["één", "two", "50%", "last"]);
        }
    }

    #[test]
    fn an_endless_line_is_cut() {
        let found = lines(format!("{}\nnext", "x".repeat(3 * LONGEST_LINE)).as_bytes(), 4096);
        assert_eq!((found[0].len(), &*found[1]), (LONGEST_LINE, "next"));
    }
}
