//! Follows a WebSocket's frames as their bytes pass, and holds none of them.

/// One direction of a WebSocket.
#[derive(Default)]
pub(crate) struct Frames {
    /// As much of the next frame's head as has come.
    head: Vec<u8>,
    /// How much of the payload is still to come.
    left: u64,
    /// Its first byte is for the payload's next.
    key: [u8; 4],
}

impl Frames {
    pub fn is_between_frames(&self) -> bool {
        self.left == 0 && self.head.is_empty()
    }

    /// The same frames with a key of zeros. A client's own key would hide their text from masks and readers.
    pub fn unmasked(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut plain = Vec::with_capacity(bytes.len());
        for &byte in bytes {
            plain.push(if self.left == 0 { self.of_the_head(byte) } else { self.of_the_payload(byte) });
        }
        plain
    }

    fn of_the_payload(&mut self, byte: u8) -> u8 {
        let [next, ..] = self.key;
        self.key.rotate_left(1);
        self.left -= 1;
        byte ^ next
    }

    /// RFC 6455, section 5.2, has the layout.
    fn of_the_head(&mut self, byte: u8) -> u8 {
        self.head.push(byte);
        let [_, second, rest @ ..] = &self.head[..] else { return byte };
        let (short, key_size) = (second & 0x7f, if second & 0x80 == 0 { 0 } else { 4 });
        let length_size = match short {
            126 => 2,
            127 => 8,
            _ => 0,
        };
        let Some((length, key)) = rest.split_at_checked(length_size) else { return byte };
        let shown = if key.is_empty() { byte } else { 0 };
        if key.len() == key_size {
            let long = length.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte));
            self.left = if length.is_empty() { short.into() } else { long };
            self.key = key.try_into().unwrap_or_default();
            self.head.clear();
        }
        shown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(length: &[u8], key: [u8; 4], size: usize) -> Vec<u8> {
        let payload = b"CUST-500004".iter().cycle().zip(key.iter().cycle()).map(|(byte, key)| byte ^ key);
        [&[0x81], length, &key].concat().into_iter().chain(payload.take(size)).collect()
    }

    #[test]
    fn frames_of_each_size_lose_their_key_wherever_they_are_cut() {
        let sizes: [(&[u8], usize); 4] =
            [(&[0x8b], 11), (&[0x80], 0), (&[0xfe, 1, 1], 257), (&[0xff, 0, 0, 0, 0, 0, 1, 0, 1], 65537)];
        let (mut frames, mut random) = (Frames::default(), fastrand::Rng::with_seed(1));
        for (length, size) in sizes {
            let mut plain = Vec::new();
            for piece in frame(length, [1, 2, 3, 4], size).chunks(random.usize(1..5)) {
                assert_eq!(frames.is_between_frames(), plain.is_empty());
                plain.extend(frames.unmasked(piece));
            }
            assert!(plain == frame(length, [0; 4], size) && frames.is_between_frames(), "{size}");
        }
        assert_eq!(frames.unmasked(b"\x81\x02hi"), b"\x81\x02hi");
        assert!(frames.is_between_frames());
    }
}
