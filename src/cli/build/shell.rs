//! Command lines as text.

/// Joins `words` into one that a shell, or [`shlex::split`], takes apart again.
pub fn join(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let words: Vec<_> = words.into_iter().collect();
    // No argument holds a NUL, but a word of an options file may.
    shlex::Quoter::new().allow_nul(true).join(words.iter().map(AsRef::as_ref)).expect("only a NUL is refused")
}
