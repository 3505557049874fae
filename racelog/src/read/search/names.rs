//! Refuses a search for a type or a field that no log has, since a slip would look like a quiet night.

use std::collections::BTreeSet;

use super::condition::Condition;
use super::content::ContentTests;
use super::json::JsonObject;
use super::probe::{MESSAGE_FIELDS, Probe, STATEMENT_FIELDS};
use super::{Search, Sieve, TypeChoice, invalid};
use crate::schema::{Encoding, STATEMENT_NAME, Shape};
use crate::{Declaration, Error, ErrorKind, Item, Offset, Query, Reader, Result};

/// How many entries are asked for the names of their JSON fields.
const SAMPLE_ENTRIES: usize = 1000;
const MOST_NAMES: usize = 12;
/// The least likeness, from 0 to 1, of a name that is offered for a wrong one.
const NEAR: f64 = 0.75;

pub fn check(search: &Search, sieves: &[Sieve]) -> Result<()> {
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
    let mut conditions = sieves.iter().take(1).flat_map(|sieve| &sieve.tests.conditions);
    conditions.try_for_each(|condition| check_field(search, sieves, condition))
}

fn check_field(search: &Search, sieves: &[Sieve], condition: &Condition) -> Result<()> {
    let declared = || sieves.iter().flat_map(Sieve::chosen).map(|(_, declaration)| declaration);
    let mut objection = None;
    for probe in declared().filter_map(|declaration| Probe::new(condition, declaration)) {
        objection = probe.objection;
        if objection.is_none() {
            return Ok(());
        }
    }

    // JSON does not declare its fields, so only reading tells. That ends at the first entry that has this one.
    let exists = ContentTests::of_conditions(vec![condition.about_existence()]);
    for sieve in sieves.iter().filter(|_| objection.is_none()) {
        if any_match(search, sieve.with_tests(exists.clone()))? {
            return Ok(());
        }
    }
    let (mut paths, mut is_empty) = (BTreeSet::new(), declared().next().is_none());
    for sieve in sieves {
        let (sampled, has_entries) = sample_paths(sieve)?;
        let has_json =
            !sampled.is_empty() || sieve.chosen().any(|(_, it)| *it.encoding() == Encoding::Json);
        let mut everywhere = sieve.with_tests(exists.clone());
        let window = std::mem::take(&mut everywhere.query);
        everywhere.query.filter = window.filter.clone();
        let is_unread = objection.is_some() || everywhere.query != window;
        if has_json && is_unread && any_match(search, everywhere)? {
            return Ok(());
        }
        is_empty &= !has_entries;
        paths.extend(sampled);
    }
    declared().for_each(|declaration| list_paths(declaration, &mut paths));
    match objection {
        Some(objection) => Err(invalid(objection)),
        // Its writer has only begun, and it may be followed.
        None if is_empty => Ok(()),
        None => Err(invalid(format!(
            "no entry has a field {:?}; {}",
            condition.path,
            offer(&condition.path, &paths)
        ))),
    }
}

fn any_match(search: &Search, sieve: Sieve) -> Result<bool> {
    let reverse = search.reverse || search.last.is_some();
    let mut matches = Search { reverse, last: None, ..search.clone() }.run_on(vec![sieve])?;
    while let Some((_, item)) = matches.next()? {
        if matches!(item, Item::Entry(_)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The JSON fields of the first entries of the log and of the window, and whether there are any entries.
fn sample_paths(sieve: &Sieve) -> Result<(BTreeSet<String>, bool)> {
    let (mut paths, mut has_entries) = (BTreeSet::new(), false);
    for since in BTreeSet::from([None, sieve.query.since]) {
        let mut reader = Reader::new(
            &sieve.log,
            &Query { since, ..Query::default() },
            Offset::ZERO,
            Offset::MAX,
        );
        for _ in 0..SAMPLE_ENTRIES {
            let Some(Item::Entry(entry)) = reader.next()? else { continue };
            has_entries = true;
            let Some(object) = JsonObject::parse(entry.payload()) else { continue };
            object.list_paths("", 0, &mut paths);
        }
    }
    Ok((paths, has_entries))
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
