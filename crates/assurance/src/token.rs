//! The marks by which a probe, a canary or a flag is known.

/// Lower-case letters and digits that nobody can guess.
pub(crate) fn token() -> std::io::Result<String> {
    let mut bytes = [0; 10];
    getrandom::fill(&mut bytes)?;
    Ok(hex::encode(bytes))
}
