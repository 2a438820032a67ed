//! GELU and softmax. They avoid branches and library calls, so the compiler turns them into vector instructions.

use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

use multiversion::multiversion;

use super::matrix::{LANES, Lanes};

/// Replaces each number x with x times the standard normal distribution's share below x.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn gelu(panel: &mut [Lanes]) {
    for lanes in panel {
        for number in &mut lanes.0 {
            let tail = 0.5 * erfc(number.abs() * FRAC_1_SQRT_2);
            *number *= if *number < 0.0 { tail } else { 1.0 - tail };
        }
    }
}

/// Multiplies the panel by the positive `scale`, and turns each column into shares that add up to one.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn softmax_columns(panel: &mut [Lanes], scale: f32) {
    let mut largest = [f32::NEG_INFINITY; LANES];
    for lanes in panel.iter() {
        for (largest, &number) in largest.iter_mut().zip(&lanes.0) {
            *largest = if number > *largest { number } else { *largest };
        }
    }
    let mut totals = [0.0; LANES];
    for lanes in panel.iter_mut() {
        for lane in 0..LANES {
            lanes.0[lane] = exp((lanes.0[lane] - largest[lane]) * scale);
            totals[lane] += lanes.0[lane];
        }
    }
    for lanes in panel {
        for (number, total) in lanes.0.iter_mut().zip(totals) {
            *number /= total;
        }
    }
}

/// Returns the complementary error function of `x` >= 0, by formula 7.1.26 of Abramowitz and Stegun's Handbook of
/// Mathematical Functions.
#[inline(always)]
fn erfc(x: f32) -> f32 {
    let t = 1.0 / (1.0 + 0.327_591_1 * x);
    t * polynomial(t, [1.061_405_4, -1.453_152_1, 1.421_413_8, -0.284_496_72, 0.254_829_6]) * exp(-x * x)
}

/// Returns e to the power of `x` <= 0, as a power of two times the Taylor series of what remains.
#[inline(always)]
fn exp(x: f32) -> f32 {
    /// Anything lower counts as this. Its power is negligible, yet far from the subnormal numbers, which are slow.
    const LOWEST: f32 = -50.0;
    /// Adding this rounds a small number to a whole one, and leaves that in the sum's lowest bits.
    const ROUNDER: f32 = (3 << 22) as f32;
    /// These add up to ln 2. The first has so few digits that its multiples are exact.
    const LN_2_PARTS: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    const TAYLOR: [f32; 8] = [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];

    let x = if x < LOWEST { LOWEST } else { x };
    let rounded = x * LOG2_E + ROUNDER;
    let exponent = rounded - ROUNDER;
    let remainder = x - exponent * LN_2_PARTS[0] - exponent * LN_2_PARTS[1];
    let power_of_two = f32::from_bits((rounded.to_bits() << 23).wrapping_add(1.0_f32.to_bits()));
    power_of_two * polynomial(remainder, TAYLOR)
}

/// The coefficient of the highest power comes first.
#[inline(always)]
fn polynomial<const TERMS: usize>(x: f32, coefficients: [f32; TERMS]) -> f32 {
    let mut sum = coefficients[0];
    for coefficient in &coefficients[1..] {
        sum = sum * x + coefficient;
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_agrees_with_the_standard_library() {
        for step in 0..5_000 {
            let x = step as f32 * -0.01;
            assert!((exp(x) / x.exp() - 1.0).abs() < 3e-7, "{x}");
        }
        assert!(exp(f32::NEG_INFINITY) < 1e-21);
        assert!(exp(f32::NAN).is_nan());
    }

    #[test]
    fn gelu_agrees_with_the_table_of_the_normal_distribution() {
        let table = [(-40.0, 0.0), (-3.0, 0.001_349_9), (-1.0, 0.158_655_25), (0.5, 0.691_462_46), (2.0, 0.977_249_9)];
        for (x, share) in table {
            let mut panel = [Lanes([x; LANES])];
            gelu(&mut panel);
            assert!((panel[0].0[0] - x * share).abs() < 5e-7, "{x}");
        }
    }

    #[test]
    fn softmax_does_not_overflow_on_large_scores() {
        let mut panel = [Lanes([1000.0; LANES]), Lanes([1002.0; LANES])];
        softmax_columns(&mut panel, 0.5);
        assert!((panel[0].0[3] - 0.268_941_43).abs() < 1e-6);
        assert!((panel[1].0[3] - 0.731_058_6).abs() < 1e-6);
    }
}
