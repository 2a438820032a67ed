//! A matrix that is laid out for the CPU's vector instructions.
//!
//! The columns are cut into panels of [`LANES`] each, and the panels are stored one after another, each from its first
//! row to its last. A product then reads a weight straight through, and threads can write different panels at once.

use std::ops::Range;

pub(super) const LANES: usize = 16;

/// One row of one panel. It fills one cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Lanes(pub(super) [f32; LANES]);

impl Lanes {
    pub(super) const ZERO: Self = Self([0.0; LANES]);
}

/// It has at least one row and one column. The last panel is filled up with zeros.
pub(crate) struct Matrix {
    rows: usize,
    columns: usize,
    data: Vec<Lanes>,
}

impl Matrix {
    pub(super) fn zeros(rows: usize, columns: usize) -> Self {
        Self { rows, columns, data: vec![Lanes::ZERO; rows * columns.div_ceil(LANES)] }
    }

    pub(super) fn from_row(numbers: &[f32]) -> Self {
        let mut matrix = Self::zeros(1, numbers.len());
        for (column, &number) in numbers.iter().enumerate() {
            matrix.set(0, column, number);
        }
        matrix
    }

    pub(super) fn rows(&self) -> usize {
        self.rows
    }

    pub(super) fn columns(&self) -> usize {
        self.columns
    }

    /// Returns all panels, one after another.
    pub(super) fn data(&self) -> &[Lanes] {
        &self.data
    }

    pub(super) fn data_mut(&mut self) -> &mut [Lanes] {
        &mut self.data
    }

    pub(super) fn panel(&self, index: usize) -> &[Lanes] {
        &self.data[index * self.rows..][..self.rows]
    }

    pub(super) fn get(&self, row: usize, column: usize) -> f32 {
        self.data[column / LANES * self.rows + row].0[column % LANES]
    }

    pub(super) fn set(&mut self, row: usize, column: usize, number: f32) {
        self.data[column / LANES * self.rows + row].0[column % LANES] = number;
    }

    pub(super) fn set_column(&mut self, column: usize, numbers: &[f32]) {
        let panel = &mut self.data[column / LANES * self.rows..][..self.rows];
        for (lanes, &number) in panel.iter_mut().zip(numbers) {
            lanes.0[column % LANES] = number;
        }
    }

    pub(crate) fn row(&self, row: usize) -> Vec<f32> {
        (0..self.columns).map(|column| self.get(row, column)).collect()
    }

    pub(crate) fn mean_row(&self) -> Vec<f32> {
        let mean = |column| (0..self.rows).map(|row| self.get(row, column)).sum::<f32>() / self.rows as f32;
        (0..self.columns).map(mean).collect()
    }

    /// Returns a copy of some columns.
    pub(super) fn slice(&self, columns: Range<usize>) -> Self {
        let mut slice = Self::zeros(self.rows, columns.len());
        for (index, column) in columns.enumerate() {
            for row in 0..self.rows {
                slice.set(row, index, self.get(row, column));
            }
        }
        slice
    }

    /// Returns a matrix whose rows are these columns.
    pub(super) fn transposed_slice(&self, columns: Range<usize>) -> Self {
        let mut transposed = Self::zeros(columns.len(), self.rows);
        for (index, column) in columns.enumerate() {
            for (row, lanes) in self.panel(column / LANES).iter().enumerate() {
                transposed.set(index, row, lanes.0[column % LANES]);
            }
        }
        transposed
    }

    /// Adds a matrix of the same size.
    pub(super) fn add(&mut self, other: &Self) {
        for (sums, terms) in self.data.iter_mut().zip(&other.data) {
            for lane in 0..LANES {
                sums.0[lane] += terms.0[lane];
            }
        }
    }
}
