//! Command lines as text.

/// Joins `words` into one that a shell, or [`shlex::split`], takes apart again.
pub fn join(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let words: Vec<_> = words.into_iter().collect();
    shlex::try_join(words.iter().map(AsRef::as_ref)).expect("a program's arguments hold no NUL")
}
