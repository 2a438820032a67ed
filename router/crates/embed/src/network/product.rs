//! The matrix product, which takes nearly all of the network's time.
//!
//! The loops have fixed lengths so that the compiler turns them into vector instructions. `multiversion` compiles them
//! a second time for x86 CPUs with AVX2 and FMA, and chooses between the two versions at run time.

use multiversion::multiversion;
use multiversion::target::target_cfg_f;

use super::matrix::{LANES, Lanes, Matrix};

/// The sums of six rows fill twelve of AVX2's sixteen registers, which leaves enough for the factors.
const TILE_ROWS: usize = 6;

/// Returns `left` times `right`.
pub(super) fn multiply(left: &Matrix, right: &Matrix) -> Matrix {
    let mut product = Matrix::zeros(left.rows(), right.columns());
    for (index, panel) in product.data_mut().chunks_mut(left.rows()).enumerate() {
        multiply_panel(left, right.panel(index), &Lanes::ZERO, panel);
    }
    product
}

/// Sets `output` to `left` times the panel `right`, with `bias` added to each row.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn multiply_panel(left: &Matrix, right: &[Lanes], bias: &Lanes, output: &mut [Lanes]) {
    const FUSED: bool = target_cfg_f!(any(target_feature = "fma", target_arch = "aarch64"));
    for (index, tile) in output.chunks_mut(TILE_ROWS).enumerate() {
        let first_row = index * TILE_ROWS;
        match tile.len() {
            1 => multiply_tile::<1, FUSED>(left, first_row, right, bias, tile),
            2 => multiply_tile::<2, FUSED>(left, first_row, right, bias, tile),
            3 => multiply_tile::<3, FUSED>(left, first_row, right, bias, tile),
            4 => multiply_tile::<4, FUSED>(left, first_row, right, bias, tile),
            5 => multiply_tile::<5, FUSED>(left, first_row, right, bias, tile),
            _ => multiply_tile::<TILE_ROWS, FUSED>(left, first_row, right, bias, tile),
        }
    }
}

/// Computes `ROWS` rows of the output. It must be inlined to get its caller's instruction set.
///
/// `FUSED` says that the CPU multiplies and adds in one instruction. Without that, `mul_add` is a slow function call.
#[inline(always)]
fn multiply_tile<const ROWS: usize, const FUSED: bool>(
    left: &Matrix,
    first_row: usize,
    right: &[Lanes],
    bias: &Lanes,
    output: &mut [Lanes],
) {
    let mut sums = [*bias; ROWS];
    for (index, right_rows) in right.chunks(LANES).enumerate() {
        let left_rows = &left.data()[index * left.rows() + first_row..][..ROWS];
        for (column, right_row) in right_rows.iter().enumerate() {
            for row in 0..ROWS {
                let factor = left_rows[row].0[column % LANES];
                for lane in 0..LANES {
                    let sum = &mut sums[row].0[lane];
                    *sum =
                        if FUSED { factor.mul_add(right_row.0[lane], *sum) } else { factor * right_row.0[lane] + *sum };
                }
            }
        }
    }
    output.copy_from_slice(&sums);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The numbers are small and whole, so every sum is exact.
    fn random_matrix(random: &mut fastrand::Rng, rows: usize, columns: usize) -> Matrix {
        let mut matrix = Matrix::zeros(rows, columns);
        for row in 0..rows {
            for column in 0..columns {
                matrix.set(row, column, f32::from(random.i8(-9..=9)));
            }
        }
        matrix
    }

    fn expected_row(left: &Matrix, right: &Matrix, row: usize) -> Vec<f32> {
        let sum = |column| (0..left.columns()).map(|inner| left.get(row, inner) * right.get(inner, column)).sum();
        (0..right.columns()).map(sum).collect()
    }

    #[test]
    fn the_product_is_right_for_whole_and_partial_tiles_and_panels() {
        let mut random = fastrand::Rng::with_seed(1);
        for rows in 1..=13 {
            for (inner, columns) in [(1, 1), (16, 32), (17, 15), (40, 33)] {
                let left = random_matrix(&mut random, rows, inner);
                let right = random_matrix(&mut random, inner, columns);
                let product = multiply(&left, &right);
                for row in 0..rows {
                    assert_eq!(product.row(row), expected_row(&left, &right, row), "{rows}x{inner}x{columns}");
                }
            }
        }
    }

    #[test]
    fn the_version_for_cpus_without_fma_is_right() {
        let mut random = fastrand::Rng::with_seed(2);
        let left = random_matrix(&mut random, 3, 20);
        let right = random_matrix(&mut random, 20, LANES);
        let mut output = [Lanes::ZERO; 2];
        multiply_tile::<2, false>(&left, 1, right.panel(0), &Lanes::ZERO, &mut output);
        assert_eq!(output[0].0[..], expected_row(&left, &right, 1));
        assert_eq!(output[1].0[..], expected_row(&left, &right, 2));
    }
}
