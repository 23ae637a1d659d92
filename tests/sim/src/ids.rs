//! Made-up identifiers, drawn from a seed.

pub(crate) struct Ids(fastrand::Rng);

impl Ids {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    /// A stream that depends only on `parts`, so that drawing from it disturbs no other id.
    pub fn derived(parts: &[&str]) -> Self {
        let bytes = parts.iter().flat_map(|part| part.bytes().chain([0]));
        let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        Self::new(bytes.fold(0xcbf2_9ce4_8422_2325, mix))
    }

    pub fn uuid(&mut self) -> String {
        let (high, low) = (self.0.u64(..), self.0.u64(..));
        let (first, second, third) = (high >> 32, (high >> 16) & 0xffff, high & 0xfff);
        format!("{first:08x}-{second:04x}-4{third:03x}-8{:03x}-{:012x}", low >> 52, low & 0xffff_ffff_ffff)
    }

    pub fn hex(&mut self, length: usize) -> String {
        (0..length).map(|_| self.0.digit(16)).collect()
    }

    pub fn alphanumeric(&mut self, length: usize) -> String {
        (0..length).map(|_| self.0.digit(36)).collect()
    }

    pub fn below(&mut self, bound: u32) -> u32 {
        self.0.u32(..bound)
    }
}
