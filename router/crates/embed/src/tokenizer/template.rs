//! The special tokens that surround a text, such as `[CLS]` and `[SEP]`. The file calls this stage the post-processor.

use super::{damaged, flatten_steps, unsupported};
use crate::EmbedError;
use crate::json::Field;

#[derive(Default)]
pub(super) struct Template {
    pub(super) before: Vec<u32>,
    pub(super) after: Vec<u32>,
}

impl Template {
    pub(super) fn parse(stage: Field, token_limit: usize) -> Result<Self, EmbedError> {
        let mut steps = flatten_steps(stage, "processors")?;
        // This kind changes only the tokens' offsets in the text.
        steps.retain(|step| step.get("type").value != "ByteLevel");
        // Old files name no type, so a step is known by its settings.
        match steps[..] {
            [] => Ok(Self::default()),
            [step] if step.has("cls") => {
                Ok(Self { before: vec![id_of_pair(step.get("cls"))?], after: vec![id_of_pair(step.get("sep"))?] })
            }
            [step] if step.has("single") => Self::from_pieces(step, token_limit),
            [step] => Err(unsupported(format!("the post-processor {}", step.get("type").text()?))),
            _ => Err(unsupported("several post-processors that add tokens")),
        }
    }

    fn from_pieces(step: Field, token_limit: usize) -> Result<Self, EmbedError> {
        let mut ids = Vec::new();
        let mut text_positions = Vec::new();
        for piece in step.get("single").items()? {
            if piece.get("Sequence").get("id").value == "A" {
                text_positions.push(ids.len());
                continue;
            }
            let name = piece.get("SpecialToken").get("id").text()?;
            for id in step.get("special_tokens").get(name).get("ids").items()? {
                ids.push(id.token_id()?);
            }
            if ids.len() > token_limit {
                return Err(damaged("its special tokens alone are more than the model takes"));
            }
        }
        let [text_position] = text_positions[..] else {
            return Err(unsupported("a template that does not hold the text exactly once"));
        };
        let after = ids.split_off(text_position);
        Ok(Self { before: ids, after })
    }
}

fn id_of_pair(pair: Field) -> Result<u32, EmbedError> {
    match pair.items()?[..] {
        [_, id] => id.token_id(),
        _ => Err(pair.is_not("a token and its id")),
    }
}
