//! Sums of masses that are kept as logarithms.

/// The logarithm of no mass; unlike `-inf`, it survives subtraction and JSON.
pub(super) const NOTHING: f64 = -1e300;

pub(super) fn greatest(logs: &[f64]) -> f64 {
    logs.iter().copied().fold(NOTHING, f64::max)
}

pub(super) fn log_sum(logs: &[f64]) -> f64 {
    let most = greatest(logs);
    let near = logs.iter().filter(|&&log| log > most - 50.0);
    most + near.map(|log| (log - most).exp()).sum::<f64>().max(1.0).ln()
}

/// A level such that the masses below it sum to at most `exp(log_allowance)`.
pub(super) fn cutoff(logs: &[f64], log_allowance: f64) -> f64 {
    // Bin k counts the masses within k to k + 1 nats below the allowance; the last takes all lighter ones too.
    let mut counts = [0u32; 32];
    for log in logs.iter().filter(|&&log| log < log_allowance) {
        counts[((log_allowance - log) as usize).min(31)] += 1;
    }
    let mut share = 0.0;
    for (bin, &count) in counts.iter().enumerate().rev().filter(|(_, count)| **count > 0) {
        share += f64::from(count) * (-(bin as f64)).exp();
        if share > 1.0 {
            return log_allowance - (bin + 1) as f64;
        }
    }
    log_allowance
}

/// The places of the masses to keep so that the rest sum to at most `exp(log_allowance)`.
pub(super) fn heavy(logs: &[f64], log_allowance: f64) -> Vec<usize> {
    let least = cutoff(logs, log_allowance);
    (0..logs.len()).filter(|&place| logs[place] >= least).collect()
}
