//! Byte strings in one buffer, so that a call's many arguments cost two allocations.

/// The next string grows until it is ended.
pub(super) struct Strings {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Strings {
    pub fn with_room(count: usize, length: usize) -> Strings {
        Strings {
            bytes: Vec::with_capacity(count * length),
            ends: Vec::with_capacity(count),
        }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn total_bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn get(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start..self.ends[index]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn push<'a>(&mut self, parts: impl IntoIterator<Item = &'a str>) {
        for part in parts {
            self.extend(part.as_bytes());
        }
        self.end();
    }

    pub fn extend(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    pub fn end(&mut self) {
        self.ends.push(self.bytes.len());
    }

    /// Drops the last string if it is the same as the one before, and says whether it was.
    pub fn drop_if_repeated(&mut self) -> bool {
        let count = self.len();
        let is_repeated = count > 1 && self.get(count - 1) == self.get(count - 2);
        if is_repeated {
            self.bytes.truncate(self.ends[count - 2]);
            self.ends.pop();
        }
        is_repeated
    }
}
