//! One layer of the network: self-attention, and then a feed-forward step. Each adds to its input and normalises.

use std::ops::Range;

use super::matrix::{LANES, Lanes, Matrix};
use super::{Shape, functions, parallel, product};
use crate::EmbedError;
use crate::weights::Weights;

pub(super) struct Layer {
    heads: usize,
    query: Dense,
    key: Dense,
    value: Dense,
    attention_output: Dense,
    attention_norm: Norm,
    intermediate: Dense,
    output: Dense,
    output_norm: Norm,
}

/// Multiplies its input by a weight and adds a bias.
struct Dense {
    /// It has a row for each input and a column for each output.
    weight: Matrix,
    bias: Matrix,
}

/// Gives each row a mean of zero and a variance of one, and then scales and shifts each column.
pub(super) struct Norm {
    scale: Matrix,
    shift: Matrix,
    epsilon: f32,
}

impl Layer {
    pub(super) fn load(weights: &mut Weights, name: &str, shape: &Shape) -> Result<Self, EmbedError> {
        let Shape { width, inner_width, heads, .. } = *shape;
        let part = |part: &str| format!("{name}.{part}");
        Ok(Self {
            heads,
            query: Dense::load(weights, &part("attention.self.query"), width, width)?,
            key: Dense::load(weights, &part("attention.self.key"), width, width)?,
            value: Dense::load(weights, &part("attention.self.value"), width, width)?,
            attention_output: Dense::load(weights, &part("attention.output.dense"), width, width)?,
            attention_norm: Norm::load(weights, &part("attention.output.LayerNorm"), shape)?,
            intermediate: Dense::load(weights, &part("intermediate.dense"), width, inner_width)?,
            output: Dense::load(weights, &part("output.dense"), inner_width, width)?,
            output_norm: Norm::load(weights, &part("output.LayerNorm"), shape)?,
        })
    }

    pub(super) fn forward(&self, input: &Matrix) -> Matrix {
        let mut attended = self.attention_output.forward(&self.attend(input));
        attended.add(input);
        self.attention_norm.apply(&mut attended);

        let mut output = self.output.forward(&self.intermediate.forward_then(&attended, functions::gelu));
        output.add(&attended);
        self.output_norm.apply(&mut output);
        output
    }

    /// Returns the results of all attention heads, side by side.
    fn attend(&self, input: &Matrix) -> Matrix {
        let queries = self.query.forward(input);
        let keys = self.key.forward(input);
        let values = self.value.forward(input);
        let head_width = input.columns() / self.heads;
        let mut results: Vec<Option<Matrix>> = (0..self.heads).map(|_| None).collect();
        parallel::for_each_chunk(&mut results, 1, &|head, result| {
            result[0] = Some(attend_with_head(&queries, &keys, &values, head * head_width..(head + 1) * head_width));
        });

        let mut joined = Matrix::zeros(input.rows(), input.columns());
        for (head, result) in results.iter().flatten().enumerate() {
            for column in 0..head_width {
                for token in 0..input.rows() {
                    joined.set(token, head * head_width + column, result.get(column, token));
                }
            }
        }
        joined
    }
}

/// Returns the result of the head that owns `columns`, with a column for each token. In that orientation the softmax
/// runs down the columns, so it handles a whole panel of tokens at once.
fn attend_with_head(queries: &Matrix, keys: &Matrix, values: &Matrix, columns: Range<usize>) -> Matrix {
    let scale = (columns.len() as f32).sqrt().recip();
    let mut scores = product::multiply(&keys.slice(columns.clone()), &queries.transposed_slice(columns.clone()));
    for panel in scores.data_mut().chunks_mut(keys.rows()) {
        functions::softmax_columns(panel, scale);
    }
    product::multiply(&values.transposed_slice(columns), &scores)
}

impl Dense {
    fn load(weights: &mut Weights, name: &str, inputs: usize, outputs: usize) -> Result<Self, EmbedError> {
        let location = weights.locate(&format!("{name}.weight"), &[outputs, inputs])?;
        let mut weight = Matrix::zeros(inputs, outputs);
        // One panel is read at a time, because buffers for whole tensors would leave large holes in the heap.
        for first in (0..outputs).step_by(LANES) {
            let stored = weights.read_rows(&location, first..outputs.min(first + LANES))?;
            for index in 0..stored.rows() {
                weight.set_column(first + index, &stored.row(index));
            }
        }
        Ok(Self { weight, bias: load_row(weights, &format!("{name}.bias"), outputs)? })
    }

    fn forward(&self, input: &Matrix) -> Matrix {
        self.forward_then(input, |_| {})
    }

    /// Applies `activation` to each panel of the output while that is still in the CPU's cache.
    fn forward_then(&self, input: &Matrix, activation: fn(&mut [Lanes])) -> Matrix {
        let mut output = Matrix::zeros(input.rows(), self.weight.columns());
        parallel::for_each_chunk(output.data_mut(), input.rows(), &|index, panel| {
            product::multiply_panel(input, self.weight.panel(index), &self.bias.data()[index], panel);
            activation(panel);
        });
        output
    }
}

impl Norm {
    pub(super) fn load(weights: &mut Weights, name: &str, shape: &Shape) -> Result<Self, EmbedError> {
        // Checkpoints that were converted from TensorFlow have the older names.
        let mut load = |usual: &str, older: &str| {
            let usual = format!("{name}.{usual}");
            let older = format!("{name}.{older}");
            let name = if weights.contains(&older) && !weights.contains(&usual) { older } else { usual };
            load_row(weights, &name, shape.width)
        };
        Ok(Self { scale: load("weight", "gamma")?, shift: load("bias", "beta")?, epsilon: shape.norm_epsilon })
    }

    pub(super) fn apply(&self, states: &mut Matrix) {
        let rows = states.rows();
        for row in 0..rows {
            let (mean, variance) = mean_and_variance(states, row);
            let factor = (variance + self.epsilon).sqrt().recip();
            for (panel, (scale, shift)) in self.scale.data().iter().zip(self.shift.data()).enumerate() {
                let Lanes(numbers) = states.data()[panel * rows + row];
                let normalised = |lane: usize| (numbers[lane] - mean) * factor * scale.0[lane] + shift.0[lane];
                states.data_mut()[panel * rows + row] = Lanes(std::array::from_fn(normalised));
            }
        }
    }
}

/// The zeros that fill up the last panel add nothing to either sum.
fn mean_and_variance(states: &Matrix, row: usize) -> (f32, f32) {
    let mut sums = [0.0; LANES];
    let mut squares = [0.0; LANES];
    for Lanes(numbers) in states.data()[row..].iter().step_by(states.rows()) {
        for lane in 0..LANES {
            sums[lane] += numbers[lane];
            squares[lane] += numbers[lane] * numbers[lane];
        }
    }
    let count = states.columns() as f32;
    let mean = sums.iter().sum::<f32>() / count;
    (mean, (squares.iter().sum::<f32>() / count - mean * mean).max(0.0))
}

fn load_row(weights: &mut Weights, name: &str, length: usize) -> Result<Matrix, EmbedError> {
    Ok(Matrix::from_row(&weights.tensor(name, &[length])?.row(0)))
}
