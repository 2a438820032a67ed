//! Puts a list of spreadsheet cells, such as `{"address": "B2", "value": 7}`, back into the rows of its sheet.

use super::node::Node;

pub(super) const ORIGIN: &str = " of a sheet, from a list of its cells";
const MOST_VALUES_IN_A_ROW: usize = 600;
const FEWEST_CELLS: usize = 8;

/// Returns `None` unless every item has a value, and an address that no other has.
pub(super) fn rows(list: &Node) -> Option<Vec<Node>> {
    let cells = list.items();
    let first = cells.first().filter(|_| cells.len() >= FEWEST_CELLS)?;
    let is_address = |(key, member): &&(String, Node)| {
        ["address", "cell", "coordinate"].contains(&key.as_str()) && member.text().and_then(split).is_some()
    };
    let (address_key, _) = first.members().iter().find(is_address)?;
    let is_shared = |(key, member): &&(String, Node)| cells.iter().all(|cell| cell.get(key) == Some(member));
    let shared: Vec<_> = first.members().iter().filter(is_shared).map(|(key, _)| key).collect();
    let mut rows: Vec<(&str, Vec<(String, Node)>)> = Vec::new();
    for cell in cells {
        let (letters, number) = split(cell.get(address_key)?.text()?)?;
        if rows.last().is_none_or(|(last, _)| *last != number) {
            rows.push((number, vec![("row".to_owned(), Node::Literal(number.to_owned()))]));
        }
        let (_, row) = rows.last_mut().filter(|(_, row)| row.len() < MOST_VALUES_IN_A_ROW)?;
        let column = letters.bytes().fold(0, |column, letter| column * 26 + usize::from(letter - b'A') + 1);
        let place = [("row", number.parse().ok()?), ("column", column), ("col", column)];
        // Some servers count from 0.
        let agrees = |(key, expected): &(&str, usize)| match cell.get(key) {
            Some(Node::Literal(given)) => {
                given.parse().is_ok_and(|given: usize| expected.checked_sub(given).is_some_and(|less| less <= 1))
            }
            given => given.is_none_or(|given| given.text() == Some(letters)),
        };
        if !place.iter().all(agrees) {
            return None;
        }
        row.push((letters.to_owned(), cell.get("value")?.clone()));
        // The address says the same as these.
        let is_other = |key: &str| key != address_key && !["value", "row", "column", "col"].contains(&key);
        for (key, member) in cell.members().iter().filter(|(key, _)| is_other(key)) {
            let owner = if shared.contains(&key) { "each cell" } else { letters };
            let entry = (owner.to_owned(), Node::Map(vec![(key.clone(), member.clone())]));
            if !row.contains(&entry) {
                row.push(entry);
            }
        }
    }
    // Cells that come column by column would each make a row.
    (rows.len() * 2 <= cells.len()).then(|| rows.into_iter().map(|(_, row)| Node::Map(row)).collect())
}

/// Returns the `AB` and the `12` of `AB12`.
fn split(address: &str) -> Option<(&str, &str)> {
    let (letters, number) = address.split_at(address.find(|c: char| !c.is_ascii_uppercase())?);
    ((1..=3).contains(&letters.len()) && number.bytes().all(|byte| byte.is_ascii_digit())).then_some((letters, number))
}
