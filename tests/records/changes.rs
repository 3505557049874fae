//! The table of changes in docs/types.md. Each is read across a restart, and again after retention.

use std::fmt::Debug;
use std::time::{Duration, SystemTime};

use race_tests::options;
use racelog::schema::{Chars, Decimal, Readable, Record};
use racelog::{Log, Logger, Time, Type};

use crate::{ORDER, each_live};

/// What a new version reads of an old one's entry, or its error. It also writes that back, under another key.
fn outcome<New>(old: &impl Record, declare_old: impl Fn(&Logger)) -> Result<New, String>
where
    New: Record + Readable + PartialEq + Debug + 'static,
{
    let dir = tempfile::tempdir().unwrap();
    let limits = "queue-size=64KiB full-timeout=1m part-soft-limit=4KiB part-hard-limit=8KiB retain-size=16KiB";
    let open = || options(limits).open(&dir).unwrap();
    let read = || each_live(&dir, |entry| entry.read::<New>().map_err(|error| error.to_string()));
    let first_run = open();
    declare_old(&first_run);
    first_run.put_record(ORDER, "old", old).unwrap();
    first_run.close().unwrap();
    let written_at = each_live(&dir, |entry| entry.offset().unwrap())[0];

    let second_run = open();
    second_run.declare(ORDER, &New::declaration("order").unwrap()).unwrap();
    second_run.flush().unwrap();
    let after_restart = read().remove(0);
    if let Ok(new) = &after_restart {
        second_run.put_record(ORDER, "new", new).unwrap();
    }
    for _ in 0..10 {
        second_run.append(Type(2), &[0; 4096]).unwrap();
        second_run.flush().unwrap();
    }
    second_run.close().unwrap();
    assert!(Log::open(&dir).unwrap().start() > written_at, "the old entry's part is still there");

    let after_retention = read();
    assert_eq!(after_retention.len(), 1 + usize::from(after_restart.is_ok()));
    assert!(after_retention.iter().all(|each| *each == after_restart), "{after_retention:?}");
    after_restart
}

fn read_as<Old: Record, New>(old: Old) -> Result<New, String>
where
    New: Record + Readable + PartialEq + Debug + 'static,
{
    outcome(&old, |logger| logger.declare(ORDER, &Old::declaration("order").unwrap()).unwrap())
}

/// `test: { the old fields = values } => { the new fields = values }`, or `=> { the new fields } "error"`.
macro_rules! changes {
    ($($test:ident: { $($old:ident: $old_type:ty = $given:expr),+ }
        => { $($(#[$setting:meta])* $new:ident: $new_type:ty $(= $expected:expr)?),+ } $($error:literal)?;)+) => {$(
        #[test]
        fn $test() {
            #[derive(Record)]
            struct Old { $($old: $old_type),+ }
            #[derive(Record, Debug, PartialEq)]
            struct New { $($(#[$setting])* $new: $new_type),+ }

            let outcome = read_as::<_, New>(Old { $($old: $given),+ });
            $($(assert_eq!(outcome.as_ref().unwrap().$new, $expected);)?)+
            $(assert!(outcome.as_ref().unwrap_err().ends_with($error), "{outcome:?}");)?
        }
    )+};
}

#[derive(Record)]
#[repr(u8)]
enum OldSide {
    Buy,
    Sell,
    Short,
}

#[derive(Record, Debug, PartialEq)]
enum NewSide {
    Cross = -1,
    #[record(was = "Sell")]
    Ask,
    Buy,
}

#[derive(Record)]
struct OldFill {
    lots: u16,
    fee: i32,
}

#[derive(Record, Debug, PartialEq)]
struct NewFill {
    #[record(default = 7)]
    venue: u8,
    lots: u64,
}

#[derive(Record, Debug, PartialEq)]
struct NarrowFill {
    lots: u8,
}

changes! {
    an_added_field_takes_its_default: { id: u64 = 1 }
        => { id: u64 = 1, note: Option<String> = None, #[record(default = "XNAS".into())] venue: String = "XNAS" };
    an_added_field_without_a_default_fails: { id: u64 = 1 }
        => { id: u64, side: NewSide } r#"field "side": the entry lacks it, and it has no default"#;
    a_removed_field_is_skipped: { tags: Vec<String> = vec!["a".into()], id: u64 = 1 } => { id: u64 = 1 };
    reordered_fields_are_found_by_name: { bid: i64 = 1, ask: i64 = 2 } => { ask: i64 = 2, bid: i64 = 1 };

    a_renamed_field_is_found_by_its_former_name: { qty: i32 = 5 }
        => { #[record(was = "size", was = "qty")] lots: i32 = 5 };
    a_new_field_does_not_get_the_values_of_one_whose_name_it_took: { qty: i32 = 5 }
        => { qty: i32 = 0, #[record(was = "qty")] lots: i32 = 5 };
    a_chain_of_renames_is_followed: { price: i32 = 1, net: i32 = 2 }
        => { #[record(was = "net")] price: i32 = 2, #[record(was = "price")] gross: i32 = 1 };
    a_type_with_no_field_in_common_fails: { qty: i32 = 5 } => { lots: i32 } "the two have no field in common";

    integers_widen: { a: i8 = -128, b: u32 = u32::MAX, c: u64 = u64::MAX, d: u8 = 255 }
        => { a: i64 = -128, b: i64 = 4_294_967_295, c: u128 = u64::MAX.into(), d: u16 = 255 };
    numbers_widen_to_floats_that_hold_them: { a: i32 = i32::MIN, b: f32 = 0.5, c: u16 = 65_535 }
        => { a: f64 = -2_147_483_648.0, b: f64 = 0.5, c: f32 = 65_535.0 };
    a_decimal_gains_digits: { price: Decimal<2, i32> = Decimal(-125) } => { price: Decimal<4> = Decimal(-12_500) };
    a_time_widens: { at: Time = Time(-1) } => { at: SystemTime = SystemTime::UNIX_EPOCH - Duration::from_nanos(1) };
    a_field_becomes_optional_and_back: { a: u8 = 1, b: Option<u8> = Some(2) } => { a: Option<u16> = Some(1), b: u8 = 2 };
    an_array_becomes_a_list_and_back: { a: [u8; 2] = [1, 2], b: Vec<u8> = vec![3] }
        => { a: Vec<i16> = [1, 2], b: [u8; 1] = [3] };
    text_changes_its_room: { a: Chars<4> = Chars(*b"AB\0x"), b: String = "FULL".into() }
        => { a: String = "AB", b: Chars<4> = Chars(*b"FULL") };

    narrowing_fails_even_for_a_value_that_fits: { id: u64 = 1 } => { id: u32 } r#"field "id": it is stored as u64, not as u32"#;
    losing_the_sign_fails: { id: i8 = 1 } => { id: u64 } "it is stored as i8, not as u64";
    a_float_that_would_round_fails: { id: i64 = 1 } => { id: f64 } "it is stored as i64, not as f64";
    a_decimal_cannot_lose_digits: { price: Decimal<4> = Decimal(0) }
        => { price: Decimal<2> } "it is stored as decimal(i64, 4), not as decimal(i64, 2)";
    a_decimal_that_overflows_fails: { price: Decimal<0> = Decimal(i64::MAX) }
        => { price: Decimal<1> } r#"field "price": 9223372036854775807 is out of range"#;
    an_empty_optional_needs_an_optional: { id: Option<u8> = None } => { id: u8 } "it has no value, and is not optional";
    text_that_is_too_long_fails: { a: String = "LONGER".into() } => { a: Chars<4> } "its 6 bytes are no string for char[4]";
    an_array_cannot_change_its_length: { a: [u8; 1] = [1] } => { a: [u8; 2] } "it is stored as u8[1], not as u8[2]";

    retyping_fails: { id: u64 = 1 } => { id: String } r#"field "id": it is stored as u64, not as text"#;
    retyping_to_a_type_of_the_same_size_fails: { price: i64 = 1 } => { price: Decimal<2> } "not as decimal(i64, 2)";
    retyping_the_elements_of_an_empty_list_fails: { a: Vec<f32> = vec![] } => { a: Vec<i32> } "as f32, not as i32";

    variants_are_found_by_name: { a: OldSide = OldSide::Buy, b: OldSide = OldSide::Sell }
        => { a: NewSide = NewSide::Buy, b: NewSide = NewSide::Ask };
    a_removed_variant_fails: { side: OldSide = OldSide::Short } => { side: NewSide } r#"field "side": Short is none of its variants"#;

    the_rules_hold_at_every_depth: { fills: Vec<Option<OldFill>> = vec![None, Some(OldFill { lots: 3, fee: 4 })] }
        => { fills: Vec<Option<NewFill>> = [None, Some(NewFill { venue: 7, lots: 3 })] };
    an_error_names_the_whole_path: { fills: Vec<OldFill> = vec![] }
        => { fills: Vec<NarrowFill> } r#"field "fills.lots": it is stored as u16, not as u8"#;
}

#[test]
fn a_fixed_struct_whose_fields_were_swapped_is_read_by_name_with_its_own_defaults() {
    #[repr(C)]
    struct Old {
        bid: i64,
        qty: i64,
    }
    #[derive(Debug, PartialEq)]
    #[repr(C, packed)]
    struct New {
        lots: i64,
        flag: u8,
        bid: i64,
    }
    impl Default for New {
        fn default() -> Self {
            Self { lots: 0, flag: 9, bid: 0 }
        }
    }
    racelog::record!(Old { bid, qty });
    racelog::record!(New { lots was "qty", flag, bid });
    assert_eq!(read_as(Old { bid: 1, qty: 2 }), Ok(New { lots: 2, flag: 9, bid: 1 }));
}

#[test]
fn an_entry_without_a_declaration_is_never_reinterpreted() {
    let error = outcome::<NarrowFill>(&NarrowFill { lots: 1 }, |_| {}).unwrap_err();
    assert!(error.ends_with("its type is not declared"), "{error}");
}
