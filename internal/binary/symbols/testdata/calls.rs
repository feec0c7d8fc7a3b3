mod gpu {
    #[inline(always)]
    fn inner(n: usize) -> Vec<u8> {
        vec![1; n]
    }

    #[inline(never)]
    pub fn allocate(n: usize) -> Vec<u8> {
        inner(n)
    }
}

fn main() {
    std::hint::black_box(gpu::allocate(std::env::args().count()));
}
