//! Decides whether two series of times differ by more than noise.

use std::iter;

use serde::{Deserialize, Serialize};

/// No smaller share of the time counts as a change, however steady the samples are.
const LEAST_NOISE: f64 = 0.005;
const STANDARD_ERRORS: f64 = 3.0;
/// For `n` normal samples, the standard error of the median is this many interquartile ranges over `sqrt(n)`.
const ERROR_PER_RANGE: f64 = 0.929;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct BeforeAfter {
    pub before: f64,
    pub after: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Speed {
    #[serde(rename = "faster")]
    Faster,
    #[serde(rename = "slower")]
    Slower,
    #[serde(rename = "within noise")]
    WithinNoise,
}

/// All times are in microseconds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Times {
    /// The medians.
    pub microseconds: BeforeAfter,
    /// The interquartile ranges.
    pub spread: BeforeAfter,
    /// The greatest difference that timing BEFORE against itself could show.
    pub noise: f64,
    pub speed: Speed,
    pub samples: usize,
}

impl Times {
    /// Takes samples that were made in turns. `control` is BEFORE again.
    pub fn of(before: &[f64], after: &[f64], control: &[f64]) -> Self {
        // Samples of one round share the GPU's clock rate and load, so their difference is free of drift.
        let against_before = |times: &[f64]| Quartiles::of(iter::zip(times, before).map(|(time, base)| time - base));
        let (change, null) = (against_before(after), against_before(control));
        let samples = before.len();
        let [before, after] = [before, after].map(|times| Quartiles::of(times.iter().copied()));
        let error = ERROR_PER_RANGE * null.range / (samples as f64).sqrt();
        let noise = (null.median.abs() + STANDARD_ERRORS * error).max(LEAST_NOISE * before.median);
        let changes = [change.median, after.median - before.median];
        let speed = match () {
            _ if changes.iter().all(|&change| change < -noise) => Speed::Faster,
            _ if changes.iter().all(|&change| change > noise) => Speed::Slower,
            _ => Speed::WithinNoise,
        };
        Self {
            microseconds: BeforeAfter { before: before.median, after: after.median },
            spread: BeforeAfter { before: before.range, after: after.range },
            noise,
            speed,
            samples,
        }
    }

    /// After over before.
    pub fn ratio(&self) -> f64 {
        self.microseconds.after / self.microseconds.before
    }
}

impl Speed {
    pub fn name(self) -> &'static str {
        match self {
            Self::Faster => "faster",
            Self::Slower => "slower",
            Self::WithinNoise => "within noise",
        }
    }
}

struct Quartiles {
    median: f64,
    range: f64,
}

impl Quartiles {
    fn of(values: impl Iterator<Item = f64>) -> Self {
        let mut sorted: Vec<_> = values.collect();
        sorted.sort_by(f64::total_cmp);
        let quantile = |share: f64| {
            let place = share * (sorted.len() - 1) as f64;
            let (low, high) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
            low + (high - low) * place.fract()
        };
        Self { median: quantile(0.5), range: quantile(0.75) - quantile(0.25) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 500 seeded benchmarks find a change, with 2% jitter, a drifting clock and some outliers.
    fn changes_found(ratio: f64, wanted: Speed) -> usize {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut series = |time: f64| -> Vec<f64> {
            let sample = |round| {
                let jitter = 0.02 * ((0..12).map(|_| rng.f64()).sum::<f64>() - 6.0);
                time * (1.0 + jitter + 0.003 * f64::from(round)) + if rng.u32(..30) == 0 { 500.0 } else { 0.0 }
            };
            (0..30).map(sample).collect()
        };
        (0..500).filter(|_| Times::of(&series(100.0), &series(100.0 * ratio), &series(100.0)).speed == wanted).count()
    }

    #[test]
    fn noise_is_seldom_called_a_change() {
        assert!(changes_found(1.0, Speed::WithinNoise) >= 495);
    }

    #[test]
    fn a_change_above_the_noise_is_found() {
        assert!(changes_found(0.94, Speed::Faster) >= 475 && changes_found(1.06, Speed::Slower) >= 475);
    }

    #[test]
    fn a_control_that_differs_widens_the_noise() {
        let speed = |control| Times::of(&[10.0; 6], &[9.5; 6], &[control; 6]).speed;
        assert_eq!([speed(10.0), speed(10.6)], [Speed::Faster, Speed::WithinNoise]);
    }
}
