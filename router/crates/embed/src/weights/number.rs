//! The types of number in a safetensors file, and their conversion to `f32`. All are little-endian.

use crate::{EmbedError, WEIGHTS};

#[derive(Clone, Copy)]
pub(super) enum NumberType {
    F64,
    F32,
    F16,
    Bf16,
    /// A sign, four bits of exponent and three of fraction, with no infinity.
    F8,
}

impl NumberType {
    /// Integer types are refused: a quantised weight means nothing without its scale, which has no standard name.
    pub(super) fn named(name: &str) -> Result<Self, EmbedError> {
        match name {
            "F64" => Ok(Self::F64),
            "F32" => Ok(Self::F32),
            "F16" => Ok(Self::F16),
            "BF16" => Ok(Self::Bf16),
            "F8_E4M3" => Ok(Self::F8),
            _ => Err(EmbedError::unsupported(WEIGHTS, format!("weights of the type {name}"))),
        }
    }

    /// Returns the size of one number in bytes.
    pub(super) fn size(self) -> usize {
        match self {
            Self::F64 => 8,
            Self::F32 => 4,
            Self::F16 | Self::Bf16 => 2,
            Self::F8 => 1,
        }
    }

    pub(super) fn decode(self, bytes: &[u8]) -> Vec<f32> {
        match self {
            Self::F64 => convert(bytes, |number| f64::from_le_bytes(number) as f32),
            Self::F32 => convert(bytes, f32::from_le_bytes),
            Self::F16 => convert(bytes, |number| from_f16(u16::from_le_bytes(number))),
            Self::Bf16 => convert(bytes, |[low, high]| f32::from_le_bytes([0, 0, low, high])),
            Self::F8 => convert(bytes, |[number]| from_f8(number)),
        }
    }
}

fn convert<const SIZE: usize>(bytes: &[u8], to_f32: impl Fn([u8; SIZE]) -> f32) -> Vec<f32> {
    let (numbers, _) = bytes.as_chunks();
    numbers.iter().map(|number| to_f32(*number)).collect()
}

fn from_f16(bits: u16) -> f32 {
    const SMALLEST: f32 = 1.0 / (1 << 24) as f32;
    let exponent = u32::from(bits >> 10 & 0x1f);
    let fraction = u32::from(bits & 0x3ff);
    let magnitude = match exponent {
        0 => fraction as f32 * SMALLEST,
        0x1f => f32::from_bits(0xff << 23 | fraction << 13),
        // The exponent's bias is 15 here and 127 in an `f32`.
        _ => f32::from_bits((exponent + 127 - 15) << 23 | fraction << 13),
    };
    if bits & 0x8000 == 0 { magnitude } else { -magnitude }
}

fn from_f8(bits: u8) -> f32 {
    if bits & 0x7f == 0x7f {
        return f32::NAN;
    }
    // In an `f16` the same exponent and fraction stand for a number that is 256 times smaller.
    let sign = u16::from(bits & 0x80) << 8;
    from_f16(sign | u16::from(bits & 0x7f) << 7) * 256.0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(name: &str, bytes: &[u8]) -> Vec<f32> {
        NumberType::named(name).unwrap().decode(bytes)
    }

    #[test]
    fn each_type_gives_its_known_values() {
        assert_eq!(decode("F64", &(-0.375_f64).to_le_bytes()), [-0.375]);
        assert_eq!(decode("F32", &[0, 0, 0xc0, 0x3f]), [1.5]);
        assert_eq!(decode("BF16", &[0x80, 0x3f, 0x49, 0xc0]), [1.0, -3.140625]);
        assert_eq!(decode("F16", &[0, 0x3c, 0, 0xc1, 0xff, 0x7b]), [1.0, -2.5, 65504.0]);
        assert_eq!(decode("F8_E4M3", &[0x38, 0xc2, 0x7e]), [1.0, -2.5, 448.0]);
    }

    #[test]
    fn subnormal_and_special_values_are_kept() {
        assert_eq!(decode("F16", &[1, 0, 0, 0xfc]), [1.0 / 16_777_216.0, f32::NEG_INFINITY]);
        assert_eq!(decode("F8_E4M3", &[1]), [1.0 / 512.0]);
        assert!(decode("F16", &[0, 0x7e])[0].is_nan());
        assert!(decode("F8_E4M3", &[0xff])[0].is_nan());
    }
}
