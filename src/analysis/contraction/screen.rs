//! Tells from its text that a module has nothing for ptxas to fuse or fold. Integer code with many calls then skips
//! the analysis, which would have to assume that each call passes a product.

use memchr::memmem;

use super::Contraction;

/// The words that may start a mnemonic, or stand before a type, with no rounding to choose.
const EXACT: [&[u8]; 12] =
    [b"ld", b"st", b"mov", b"cvt", b"setp", b"selp", b"neg", b"abs", b"min", b"max", b".reg", b".param"];

impl Contraction {
    /// False only if each float instruction in the text is exact or names its rounding.
    pub fn may_matter_in(source: &[u8]) -> bool {
        let is_in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"._:".contains(byte);
        let word_start = |end: usize| end - source[..end].iter().rev().take(64).take_while(is_in_word).count();
        let is_harmless = |at: usize| {
            let (start, end) = (word_start(at), at + source[at..].iter().take(64).take_while(is_in_word).count());
            let mut parts = source[start..end].split(|&byte| byte == b'.');
            let previous_end = source[..start].trim_ascii_end().len();
            match parts.next() {
                Some([]) | None => EXACT[10..].contains(&&source[word_start(previous_end)..previous_end]),
                Some(opcode) => {
                    EXACT.contains(&opcode) || parts.any(|part| matches!(part, b"rn" | b"rz" | b"rm" | b"rp"))
                }
            }
        };
        let is_type =
            |&at: &usize| [".f32", ".f64", ".f16", ".bf16"].iter().any(|ty| source[at..].starts_with(ty.as_bytes()));
        !memmem::find_iter(source, ".f").chain(memmem::find_iter(source, ".bf")).filter(is_type).all(is_harmless)
    }
}

#[cfg(test)]
mod tests {
    use super::Contraction;

    #[test]
    fn only_exact_and_rounded_floats_pass() {
        assert!(!Contraction::may_matter_in(
            b".reg .f32 a; ld.global.f32 a, [p]; mul.rn.f32 a, a, a; add.f64.rz b, b, b;"
        ));
        for text in
            ["mul.f32 a, a, a;", "mul .f32 a, a, a;", "L:sub.bf16x2 a, a, a;", "sin.approx.f32 a, a;", "mul/**/.f16"]
        {
            assert!(Contraction::may_matter_in(text.as_bytes()), "{text}");
        }
    }
}
