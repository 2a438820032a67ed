//! Makes what the model gets of a server's result: filtered or shortened, and with the router's notes.

use tool_guardian_core::catalogue::Located;
use tool_guardian_core::text::{self, thousands};
use tool_guardian_engine::call::{Size, ToolOutput};
use tool_guardian_engine::sandbox::Denial;

use crate::retrieval::at_call::{self, Filtered};
use crate::shortening::Shortener;
use crate::{ModelResult, Style, Surface, direct, model_result, reply};

const WARN_FROM_REPEATS: usize = 3;

pub(crate) async fn present(surface: &Surface, output: ToolOutput, server: &str) -> ModelResult {
    let ToolOutput { result, target, arguments, filter, passed, denial, follows_restart, repeats, is_for_app } = output;
    if is_for_app {
        return result.into();
    }
    let settings = surface.settings();
    let style = surface.style();
    let is_empty =
        settings.empty_nudge && style != Style::Native && !result.is_error && model_result::is_empty(&result);
    let mut warnings = Vec::from_iter(
        filter.as_ref().and_then(|filter| at_call::warning_of_same_name(filter, &arguments, &target.tool)),
    );
    let filtered = match filter {
        Some(filter) => Box::pin(at_call::filtered(surface, result, filter, &target)).await,
        None => Filtered::NotApplied(result, None),
    };
    let mut result = match filtered {
        Filtered::Done(result) => result,
        Filtered::NotApplied(result, warning) => {
            warnings.extend(warning);
            match Shortener::for_result(&result, server, &target.tool.name, surface.ladder(), &settings.archive, style)
            {
                Some(shortener) => shortener.shorten(result, arguments).await,
                None => ModelResult::whole(result),
            }
        }
    };
    if follows_restart {
        warnings.push(restart_warning(server));
    }
    warnings.extend(denial.map(|denial| note_on_denial(&denial)));
    if passed.has_reference_as_text {
        let warning = "WARNING: an argument was a text that reads like a $result, and the tool got that very text. To pass \
            a result on, write the object without quotes around it.";
        warnings.push(warning.to_owned());
    }
    if repeats >= WARN_FROM_REPEATS {
        warnings.push(format!(
            "WARNING: the same call gave the same result {repeats} times in a row. That is fine if you mean to repeat it, \
             for example to wait for a change."
        ));
    }
    if !warnings.is_empty() && !client_holds_output_schema(surface, &target) {
        result.move_structured_data_into_text();
    }
    for warning in warnings {
        result.push_text(&warning);
    }
    if !passed.sizes.is_empty() && style != Style::Native {
        result.push_text(&note_on_passed(&passed.sizes));
    }
    if is_empty {
        result.push_text("NOTE: the result is empty, which does not prove that nothing exists.");
    }
    if settings.hints && style == Style::Router {
        let next_step = if result.is_error() {
            // The call may have been right, as when a command that it ran exits with an error.
            "the tool reports a failure; act on what it says, or tell the user."
        } else if is_empty {
            "if you expected data, try other args or another tool before you answer."
        } else {
            next_step_after(&result)
        };
        result.push_text(&reply::hint(next_step));
    }
    result
}

/// The model never sees what it passed on, and its size shows most mistakes in a filter.
fn note_on_passed(sizes: &[Size]) -> String {
    let describe = |size: &Size| match *size {
        Size::Text { chars, lines } => {
            format!("a text of {} chars in {}", thousands(chars), text::counted(lines, "line"))
        }
        Size::Items(items) => format!("an array of {}", text::counted(items, "item")),
        Size::Other { chars } => format!("{} chars of JSON", thousands(chars)),
    };
    format!("NOTE: $result stood for {}.", text::list_within(sizes.iter().map(describe), 300))
}

pub(crate) fn note_on_denial(Denial { what, fix }: &Denial) -> String {
    format!(
        "NOTE: the server runs in a sandbox, which probably denied it {what}. Only the user can change that: {fix}."
    )
}

pub(crate) fn restart_warning(server: &str) -> String {
    format!("WARNING: {server} was restarted before this call. Its state from earlier calls is gone.")
}

/// Returns the hint for a result that is neither a failure nor empty.
pub(crate) fn next_step_after(result: &ModelResult) -> &'static str {
    if result.can_be_selected_from() {
        "answer from this if it is enough; else use retrieve_spill with grep or select."
    } else if result.is_shortened() {
        "answer from this if it is enough; else use retrieve_spill with grep or start_line."
    } else {
        "answer the user from this result, or make the next call."
    }
}

/// A client that was shown the tool's `outputSchema` checks `structuredContent` against it.
pub(crate) fn client_holds_output_schema(surface: &Surface, target: &Located) -> bool {
    let is_target = |shown: &Located| shown.server == target.server && shown.tool.name == target.tool.name;
    direct::keeps_output_schema(&surface.engine().catalogue(), target, surface.settings())
        && surface.layout().direct.values().any(is_target)
}
