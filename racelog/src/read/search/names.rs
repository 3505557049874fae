//! Refuses a search for a type or a field that no log has, since a slip would look like a quiet night.

use std::collections::BTreeSet;

use super::condition::{Condition, descend};
use super::probe::{MESSAGE_FIELDS, Probe, STATEMENT_FIELDS};
use super::sample::FieldSample;
use super::{Search, Sieve, TypeChoice, invalid};
use crate::schema::{Encoding, STATEMENT_NAME, Shape};
use crate::{At, Declaration, Error, ErrorKind, Reach, Result};

const MOST_NAMES: usize = 12;
/// The least likeness, from 0 to 1, of a name that is offered for a wrong one.
const NEAR: f64 = 0.75;

/// Returns notices. `at` is the moment of a search in a state.
pub fn check(search: &Search, sieves: &[Sieve], at: Option<At>) -> Result<Vec<String>> {
    let declarations = || sieves.iter().flat_map(|sieve| sieve.declarations.iter());
    let names: BTreeSet<_> = declarations().map(|(_, declaration)| declaration.name()).collect();
    for choice in &search.types {
        if let TypeChoice::Name(name) = choice
            && name != STATEMENT_NAME
            && !names.contains(&**name)
        {
            let known =
                if names.is_empty() { "none".into() } else { Vec::from_iter(names).join(", ") };
            let logs = if sieves.len() == 1 { "log declares" } else { "logs declare" };
            let message = format!("no type is named {name:?}; the {logs} {known}");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
    }
    let mut notices = Vec::new();
    for condition in sieves.iter().take(1).flat_map(|sieve| &sieve.tests.conditions) {
        notices.extend(check_field(search, sieves, at, condition)?);
    }
    Ok(notices)
}

/// What to tell a follower, for which the field may be yet to come.
fn check_field(
    search: &Search,
    sieves: &[Sieve],
    at: Option<At>,
    condition: &Condition,
) -> Result<Option<String>> {
    let declared = || sieves.iter().flat_map(Sieve::chosen).map(|(_, declaration)| declaration);
    let mut objection = None;
    for probe in declared().filter_map(|declaration| Probe::new(condition, declaration)) {
        objection = probe.objection;
        if objection.is_none() {
            return Ok(None);
        }
    }

    // JSON does not declare its fields, so only reading tells.
    let mut sample = FieldSample::new(search, condition);
    for sieve in sieves {
        if sample.finds_near_ends(sieve)?
            || at.map_or(Ok(false), |at| sample.finds_in_state(sieve, at))?
        {
            return Ok(None);
        }
    }
    let has_json =
        !sample.paths.is_empty() || declared().any(|it| *it.encoding() == Encoding::Json);
    let (path, mut paths) = (&condition.path, sample.paths.clone());
    if paths.iter().any(|known| descend(known, path).is_some()) {
        objection = objection.or(Some(condition.objection_to("another kind of JSON value")));
    }
    declared().for_each(|declaration| list_paths(declaration, &mut paths));
    let is_slip =
        objection.is_some() || paths.iter().any(|known| strsim::osa_distance(known, path) <= 1);
    let is_open = has_json || paths.is_empty() || declared().any(|it| it.site().is_some());
    if search.reach != Reach::All && is_open && !is_slip {
        return Ok(Some(format!(
            "the field {path:?} has not been met yet; {}",
            offer(path, &paths)
        )));
    }

    for sieve in sieves.iter().filter(|_| has_json || objection.is_none()) {
        let is_in_base = |sample: &mut FieldSample<'_>| match sieve.log.has_expired_parts()
            && at != Some(At::End)
        {
            true => sample.finds_in_state(sieve, At::End),
            false => Ok(false),
        };
        if sample.finds_in_window(sieve)?
            || has_json && sample.finds_elsewhere(sieve)?
            || is_in_base(&mut sample)?
        {
            return Ok(None);
        }
    }
    let is_window = !has_json && (search.since, search.until, search.from) != (None, None, None);
    let which = if is_window { "no entry in this window" } else { "no entry" };
    Err(invalid(
        objection
            .unwrap_or_else(|| format!("{which} has a field {path:?}; {}", offer(path, &paths))),
    ))
}

fn list_paths(declaration: &Declaration, paths: &mut BTreeSet<String>) {
    fn add(path: String, shape: &Shape, paths: &mut BTreeSet<String>) {
        match (shape, shape.fields()) {
            (Shape::Optional(inner) | Shape::List(inner) | Shape::Array(inner, _), _) => {
                add(path, inner, paths)
            }
            (_, Some(fields)) => {
                fields.iter().for_each(|it| add(format!("{path}.{}", it.name), &it.shape, paths))
            }
            (_, None) => _ = paths.insert(path),
        }
    }
    let (fields, own): (&[_], &[&str]) = match declaration.encoding() {
        Encoding::Struct(layout) => (&layout.fields, &[]),
        Encoding::Record(record) => (&record.fields, &[]),
        Encoding::Message => (&[], MESSAGE_FIELDS),
        Encoding::Statement(site) => {
            site.field_names()
                .iter()
                .zip(&site.arguments)
                .for_each(|(name, it)| add(name.clone(), &it.shape, paths));
            (&[], STATEMENT_FIELDS)
        }
        _ => return,
    };
    fields.iter().for_each(|field| add(field.name.clone(), &field.shape, paths));
    paths.extend(own.iter().map(|&name| name.into()));
}

fn offer(wrong: &str, paths: &BTreeSet<String>) -> String {
    let wrong = wrong.to_lowercase();
    let likeness = |path: &str| {
        let of = |name: &str| strsim::jaro_winkler(&wrong, &name.to_lowercase());
        of(path).max(of(path.rsplit('.').next().unwrap_or(path)))
    };
    let mut ranked: Vec<_> = paths.iter().map(|path| (likeness(path), &**path)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let list = |ranked: &[(f64, &str)]| {
        Vec::from_iter(ranked.iter().take(MOST_NAMES).map(|it| it.1)).join(", ")
    };
    match ranked.partition_point(|(likeness, _)| *likeness >= NEAR) {
        _ if ranked.is_empty() => "only records, statements, messages and JSON have fields".into(),
        0 => format!(
            "there are {}{}",
            list(&ranked),
            if ranked.len() > MOST_NAMES { " and more" } else { "" }
        ),
        near => format!("did you mean {}?", list(&ranked[..near])),
    }
}
