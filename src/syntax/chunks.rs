//! Cuts a module where a function seems to start, so that several threads can outline it.

use memchr::memmem;
use rayon::prelude::*;

use super::Span;
use crate::Error;

/// What `read` makes of each of up to `count` chunks of `text`. `None` if there is no cut, or a chunk fails.
pub fn each<T: Send>(
    source: &[u8],
    text: Span,
    count: usize,
    read: impl Fn(Span) -> Result<T, Error> + Sync,
) -> Option<Vec<T>> {
    let (start, length) = (text.start as usize, text.range().len() / count);
    let cut = |index| {
        let from = start + index * length;
        first_function(&source[from..from + length]).map(|at| from + at)
    };
    let cuts: Vec<_> = [start].into_iter().chain((1..count).filter_map(cut)).chain([text.end as usize]).collect();
    (cuts.len() > 2).then(|| cuts.par_windows(2).map(|ends| read(Span::new(ends[0]..ends[1])).ok()).collect())?
}

fn first_function(text: &[u8]) -> Option<usize> {
    let is_function = |&at: &usize| {
        [".visible ", ".weak ", ".entry ", ".func "].iter().any(|word| text[at..].starts_with(word.as_bytes()))
    };
    memmem::find_iter(text, b"\n.").map(|newline| newline + 1).find(is_function)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::syntax::Module;

    /// Many hold a false start of a function.
    const ITEMS: &[&str] = &[
        ".visible .entry a(.param .u64 p) .maxntid 64 {\nret;\n}",
        ".func (.reg .b32 r) b() {\n{\n}\nret;\n}",
        ".weak .func c();",
        ".func c()",
        ".visible\n.entry d() { ret; }",
        ".extern\n.func e();",
        ".entry f() .pragma \"nounroll\";\n{ ret; }",
        ".visible .global .u32 g[2] = {\n1, 2\n};",
        "/*\n.entry h() { ret; }\n*/",
        ".entry i() { /* }\n.entry j() { */ ret; }",
        ".file 1 \"k\n.entry l() { ret; } //\"",
        ".nv_intermediate_source_section { .source_begin }\n.entry m() { .source_end }",
        ".section .debug_info {\n.weak .b8 1\n}",
        ".target sm_80",
        ".version 8.1",
        ".address_size 64",
    ];
    const FAULTS: &[&str] = &["{", "}", "/*", "\"", ".visible", ".global .u32 n", ".entry o()", ".alias p, q", "`"];

    fn described(source: &str, count: usize) -> Result<String, String> {
        let module = Module::parse_in_chunks(source.as_bytes(), count).map_err(|error| error.to_string())?;
        let Module { platform, version_span, targets, variables, functions, names, .. } = module;
        Ok(format!("{:?}", (platform, version_span, targets, variables, functions, BTreeMap::from_iter(names))))
    }

    #[test]
    fn chunks_give_the_outline_or_the_error_of_the_whole() {
        let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..1000 {
            let mut lines = vec![if random.u8(..20) > 0 { ".version 8.0\n.target sm_80" } else { "// none" }];
            for _ in 0..8 {
                let choices = if random.u8(..12) > 0 { ITEMS } else { FAULTS };
                lines.push(choices[random.usize(..choices.len())]);
            }
            let source = lines.join("\n");
            let whole = described(&source, 1);
            accepted += usize::from(whole.is_ok());
            for count in [2, 3, 7] {
                assert_eq!(described(&source, count), whole, "{count} chunks of\n{source}");
            }
        }
        assert!((300..900).contains(&accepted), "{accepted} modules were accepted");
    }

    #[test]
    fn compiler_output_is_cut_before_functions() {
        let function = ".visible .entry k()\n{\n.reg .b32 r;\n{\n}\nret;\n}\n";
        let source = function.repeat(8);
        let read = |chunk: Span| Ok(chunk.range().len() / function.len());
        assert_eq!(each(source.as_bytes(), Span::new(0..source.len()), 4, read), Some(vec![3, 2, 2, 1]));
    }
}
