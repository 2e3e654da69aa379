//! Walks one file's entries, past any damage between them.

use std::io;

use super::container::{FILE_HEADER, Header};
use super::file::ArchiveFile;

const HEADER: u64 = Header::SIZE as u64;
/// A system call costs as much as copying about this many bytes, so smaller entries are read
/// through, many at a time, and larger ones are stepped over.
const SMALL_ENTRY: u64 = 8 << 10;
const LONG_WINDOW: usize = 64 << 10;
const SHORT_WINDOW: usize = 2 << 10;
const SEARCH_WINDOW: usize = 256 << 10;

/// A place in one file.
pub(super) struct Scanner {
    position: u64,
    /// The header at `position`, if it was read already.
    ahead: Option<Header>,
    window: Vec<u8>,
    window_start: u64,
    quiet: bool,
}

impl Default for Scanner {
    fn default() -> Self {
        Self {
            position: FILE_HEADER.len() as u64,
            ahead: None,
            window: Vec::new(),
            window_start: 0,
            quiet: false,
        }
    }
}

impl Scanner {
    /// The next entry's header and the offset of its payload. Call it no more after `None`.
    pub fn next(&mut self, file: &ArchiveFile) -> io::Result<Option<(Header, u64)>> {
        while self.position < file.len {
            let start = self.position;
            let header = match self.ahead.take() {
                None => self.header_at(file, start)?,
                known => known,
            };
            // A size is trusted if it leads to the next header or to the end.
            let end = header.map_or(u64::MAX, |header| start + HEADER + u64::from(header.stored));
            self.ahead = self.header_at(file, end)?;
            let inside = match end == file.len || self.ahead.is_some() {
                true => None,
                false => find_header(file, start + 1, end.min(file.len))?,
            };
            match (inside, header) {
                (Some(next), _) => {
                    let lost = header.map_or("an entry".into(), |header| header.name().to_string());
                    if !self.quiet {
                        tracing::warn!(
                            "{:?}: {lost} at byte {start} is damaged; skipped {} bytes",
                            file.path,
                            next - start
                        );
                    }
                    self.position = next;
                }
                (None, Some(header)) if end <= file.len => {
                    self.position = end;
                    return Ok(Some((header, start + HEADER)));
                }
                (None, _) => {
                    if !self.quiet {
                        tracing::warn!(
                            "{:?} is cut off, or still being written: its last {} bytes are left out",
                            file.path,
                            file.len - start
                        );
                    }
                    break;
                }
            }
        }
        Ok(None)
    }

    /// Counts the entries that are left, up to `most`, without moving, warning or keeping them.
    pub fn count(&self, file: &ArchiveFile, most: usize) -> usize {
        let mut ahead = Self {
            position: self.position,
            quiet: true,
            ..Self::default()
        };
        // An error is reported when the real scan meets it.
        std::iter::from_fn(|| ahead.next(file).ok()?)
            .take(most)
            .count()
    }

    /// After the last entry, where it ends.
    pub fn position(&self) -> u64 {
        self.position
    }

    fn header_at(&mut self, file: &ArchiveFile, offset: u64) -> io::Result<Option<Header>> {
        if offset >= file.len {
            return Ok(None);
        }
        let window_end = self.window_start + self.window.len() as u64;
        if offset < self.window_start || offset + HEADER > window_end {
            let dense = offset - self.position <= SMALL_ENTRY;
            let wanted = if dense { LONG_WINDOW } else { SHORT_WINDOW };
            (self.window, self.window_start) = (file.read(offset, wanted)?, offset);
        }
        Ok(Header::parse(
            &self.window[(offset - self.window_start) as usize..],
        ))
    }
}

/// The first likely header that starts in `start..end`.
fn find_header(file: &ArchiveFile, start: u64, end: u64) -> io::Result<Option<u64>> {
    for offset in (start..end).step_by(SEARCH_WINDOW) {
        let starts = (end - offset).min(SEARCH_WINDOW as u64) as usize;
        let bytes = file.read(offset, starts + Header::SIZE - 1)?;
        if let Some(found) = bytes.windows(Header::SIZE).position(Header::is_likely) {
            return Ok(Some(offset + found as u64));
        }
    }
    Ok(None)
}
