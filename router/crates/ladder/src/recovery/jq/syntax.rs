//! Rewrites the operators of a parsed filter that mean something else in jaq than in jq, as calls of `prelude.jq`.
//!
//! In jq, `4 / 2` is `2` and can be an index, a slice of null is null, and an assignment makes the objects on its way.

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Pattern, Term};
use jaq_core::ops::Math;
use jaq_core::path::{Opt, Part, Path};

type Filter<'a> = Term<&'a str>;

pub(super) fn as_in_jq(term: &mut Filter) {
    children(term).into_iter().for_each(as_in_jq);
    *term = match std::mem::take(term) {
        Term::BinOp(left, BinaryOp::Math(Math::Div), right) => Term::Call("_divide", vec![*left, *right]),
        Term::BinOp(left, BinaryOp::Math(Math::Rem), right) => Term::Call("_remainder", vec![*left, *right]),
        sum @ Term::BinOp(_, BinaryOp::Math(_), _) => pipe(sum, call("_whole")),
        Term::BinOp(place, operator, value) if is_assignment(&operator) => {
            pipe(Term::Call("_prepare", vec![(*place).clone()]), Term::BinOp(place, operator, value))
        }
        Term::Path(start, Path(parts)) => parts.into_iter().fold(*start, with_part),
        other => other,
    };
}

fn is_assignment(operator: &BinaryOp<&str>) -> bool {
    matches!(operator, BinaryOp::Assign | BinaryOp::Update | BinaryOp::UpdateMath(_) | BinaryOp::UpdateAlt)
}

/// An index or a bound is computed from the input of the whole path, and not from what is indexed.
fn with_part<'a>(start: Filter<'a>, (part, optional): (Part<Filter<'a>>, Opt)) -> Filter<'a> {
    let part = match part {
        Part::Range(from, to) if from.is_some() || to.is_some() => {
            let mut slice = Term::Call("_slice", vec![Term::Var("$_from"), Term::Var("$_to")]);
            if matches!(optional, Opt::Optional) {
                slice = Term::TryCatch(slice.into(), None);
            }
            return bound(from, "$_from", bound(to, "$_to", pipe(start, slice)));
        }
        Part::Index(index) if !matches!(index, Term::Str(..)) => Part::Index(pipe(index, call("_index"))),
        other => other,
    };
    Term::Path(start.into(), Path(vec![(part, optional)]))
}

fn bound<'a>(value: Option<Filter<'a>>, name: &'a str, body: Filter<'a>) -> Filter<'a> {
    Term::BinOp(value.unwrap_or(call("null")).into(), BinaryOp::Pipe(Some(Pattern::Var(name))), body.into())
}

fn pipe<'a>(left: Filter<'a>, right: Filter<'a>) -> Filter<'a> {
    Term::BinOp(left.into(), BinaryOp::Pipe(None), right.into())
}

fn call(name: &str) -> Filter<'_> {
    Term::Call(name, Vec::new())
}

fn children<'t, 'a>(term: &'t mut Filter<'a>) -> Vec<&'t mut Filter<'a>> {
    let inner =
        |part: &'t mut StrPart<&'a str, Filter<'a>>| if let StrPart::Term(term) = part { Some(term) } else { None };
    match term {
        Term::Id | Term::Recurse | Term::Num(_) | Term::Break(_) | Term::Var(_) | Term::Arr(None) => Vec::new(),
        Term::Str(_, parts) => parts.iter_mut().filter_map(inner).collect(),
        Term::Arr(Some(only)) | Term::Neg(only) | Term::Label(_, only) => vec![only],
        Term::Obj(members) => members.iter_mut().flat_map(|(key, value)| std::iter::once(key).chain(value)).collect(),
        Term::BinOp(left, _, right) => vec![left, right],
        Term::Fold(_, source, _, arguments) => std::iter::once(&mut **source).chain(arguments).collect(),
        Term::TryCatch(body, handler) => std::iter::once(&mut **body).chain(handler.as_deref_mut()).collect(),
        Term::IfThenElse(branches, otherwise) => branches
            .iter_mut()
            .flat_map(|(condition, then)| [condition, then])
            .chain(otherwise.as_deref_mut())
            .collect(),
        Term::Def(definitions, body) => definitions.iter_mut().map(|def| &mut def.body).chain([&mut **body]).collect(),
        Term::Call(_, arguments) => arguments.iter_mut().collect(),
        Term::Path(start, Path(parts)) => {
            let bounds = parts.iter_mut().flat_map(|(part, _)| match part {
                Part::Index(index) => [Some(index), None],
                Part::Range(from, to) => [from.as_mut(), to.as_mut()],
            });
            bounds.flatten().chain([&mut **start]).collect()
        }
    }
}
