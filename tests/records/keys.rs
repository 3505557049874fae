//! Keys that are numbers.

use racelog::schema::{Encoding, KeyShape, Record};
use racelog::{AppendError, Batch, Declaration, ErrorKind, Logger, Type};
use tempfile::TempDir;

use crate::{ORDER, each_live};

#[derive(Record)]
struct Order {
    lots: u8,
}

const ONE: Order = Order { lots: 1 };

fn declared(dir: &TempDir) -> Logger {
    let logger = Logger::open(dir).unwrap();
    logger.declare(ORDER, &Order::declaration("order").unwrap()).unwrap();
    logger
}

#[test]
fn an_integer_of_any_width_is_one_key_if_its_value_fits() {
    let dir = TempDir::new().unwrap();
    let logger = declared(&dir);
    logger.declare_key::<i16>(ORDER).unwrap();
    logger.put_record(ORDER, 200_u8, &ONE).unwrap();
    logger.put_record(ORDER, 200_u64, &ONE).unwrap();
    logger.put_record(ORDER, -5_i8, &ONE).unwrap();
    logger.put_record(ORDER, 7_i16, &ONE).unwrap();
    logger.delete_record(ORDER, 7_usize).unwrap();
    for refused in
        [logger.put_record(ORDER, 32_768, &ONE), logger.put_record(ORDER, u64::MAX, &ONE)]
    {
        assert_eq!(refused, Err(AppendError::KeyMisfit));
    }
    logger.close().unwrap();
    assert_eq!(each_live(&dir, |entry| entry.key_number()), [Some(200), Some(-5)]);
}

#[test]
fn bytes_of_another_length_are_refused_by_every_call_and_in_later_runs() {
    let dir = TempDir::new().unwrap();
    declared(&dir).declare_key::<u64>(ORDER).unwrap();
    let (logger, short) = (Logger::open(&dir).unwrap(), 1042_u32.to_le_bytes());
    let draft = logger.entry(ORDER).key(&short);
    for refused in [
        logger.put(ORDER, &short, b"1"),
        logger.delete(ORDER, &short),
        draft.gather(&[b"1"]),
        draft.claim(1).and_then(|claim| claim.commit()),
        draft.dump(vec![1_u8]),
    ] {
        assert_eq!(refused, Err(AppendError::KeyMisfit));
    }
    logger.put_record(ORDER, 1042_u32, &ONE).unwrap();
    logger.collect(ORDER, b"1").unwrap();
    logger.put_record(Type(2), 1042_u32, &ONE).unwrap();
    logger.close().unwrap();
    let keys = each_live(&dir, |entry| (entry.key().unwrap().len(), entry.key_number()));
    assert_eq!(keys, [(8, Some(1042)), (0, None), (4, None)]);
}

#[test]
fn a_commit_converts_the_integers_of_its_batch() {
    let (dir, mut batch) = (TempDir::new().unwrap(), Batch::new());
    batch.put_record(ORDER, 200_u8, &Order { lots: 9 }).unwrap();
    batch.append_record(ORDER, &ONE).unwrap();
    batch.put_record(ORDER, -5_i64, &Order { lots: 2 }).unwrap();
    batch.put(ORDER, &7_i16.to_le_bytes(), &[3]).unwrap();
    batch.put_record(ORDER, 200_i16, &Order { lots: 4 }).unwrap();
    batch.delete_record(ORDER, 7_usize).unwrap();
    batch.put_record(Type(2), 1_u32, &ONE).unwrap();
    let logger = declared(&dir);
    logger.declare_key::<i16>(ORDER).unwrap();
    logger.commit(&mut batch).unwrap();
    logger.close().unwrap();
    let live = each_live(&dir, |it| (it.key().unwrap().len(), it.key_number(), it.payload()[0]));
    assert_eq!(live, [(2, Some(-5), 2), (2, Some(200), 4), (4, None, 1)]);
}

#[test]
fn a_batch_with_a_key_that_does_not_fit_is_refused_whole_and_stays_as_it_was() {
    let (dir, mut batches) = (TempDir::new().unwrap(), [(); 3].map(|()| Batch::new()));
    batches.iter_mut().for_each(|batch| batch.put_record(ORDER, 1_u8, &ONE).unwrap());
    batches[0].put_record(ORDER, -1_i32, &ONE).unwrap();
    batches[1].delete_record(ORDER, 1_u64 << 32).unwrap();
    batches[2].put(ORDER, &1_u64.to_le_bytes(), b"1").unwrap();
    let logger = declared(&dir);
    logger.declare_key::<u32>(ORDER).unwrap();
    for batch in &mut batches {
        assert_eq!(logger.commit(batch), Err(AppendError::KeyMisfit));
    }
    assert_eq!(logger.counters().accepted, 0);
    logger.declare_key_as(ORDER, None).unwrap();
    logger.commit(&mut batches[0]).unwrap();
    logger.close().unwrap();
    assert_eq!(each_live(&dir, |entry| entry.key().unwrap().to_vec()), [vec![1], vec![255; 4]]);
}

#[test]
fn keys_keep_their_shape_for_as_long_as_their_type_keeps_its_name() {
    let dir = TempDir::new().unwrap();
    declared(&dir).declare_key::<u32>(ORDER).unwrap();
    declared(&dir).put_record(ORDER, u64::from(u32::MAX), &ONE).unwrap();
    for _ in 0..2 {
        let refusal = declared(&dir).declare_key::<i32>(ORDER).unwrap_err();
        assert!(refusal.to_string().contains("the live key 4294967295"));
    }
    let logger = declared(&dir);
    assert_eq!(logger.key_shape(ORDER), Some(KeyShape::U32));
    logger.declare(ORDER, &Order::declaration("quote").unwrap()).unwrap();
    assert_eq!(logger.key_shape(ORDER), None);
}

#[test]
fn a_shape_is_refused_until_the_live_keys_that_do_not_fit_are_deleted() {
    let dir = TempDir::new().unwrap();
    declared(&dir).put_record(ORDER, "ACME.O", &ONE).unwrap();
    let logger = Logger::open(&dir).unwrap();
    logger.put_record(ORDER, u32::MAX, &ONE).unwrap();
    let refusal = |outcome: racelog::Result<()>| outcome.unwrap_err().to_string();
    assert!(refusal(logger.declare_key::<u32>(ORDER)).contains(r#"the live key "ACME.O""#));
    assert_eq!(logger.key_shape(ORDER), None);

    logger.delete_record(ORDER, "ACME.O").unwrap();
    logger.declare_key::<u32>(ORDER).unwrap();
    for outcome in [logger.declare_key::<u64>(ORDER), logger.declare_key::<i32>(ORDER)] {
        assert!(refusal(outcome).contains("the live key 4294967295"));
    }
    logger.delete_record(ORDER, u32::MAX).unwrap();
    logger.put_record(ORDER, 1, &ONE).unwrap();
    logger.declare_key::<i32>(ORDER).unwrap();
    assert_eq!(logger.key_shape(ORDER), Some(KeyShape::I32));
}

#[test]
fn a_key_from_before_its_shape_is_read_as_the_integer_that_it_was_given_as() {
    let dir = TempDir::new().unwrap();
    let logger = declared(&dir);
    logger.put_record(ORDER, 1042_u32, &ONE).unwrap();
    logger.declare_key::<u32>(ORDER).unwrap();
    logger.put_record(ORDER, 300, &ONE).unwrap();
    logger.close().unwrap();
    let keys = each_live(&dir, |it| (it.key_as::<u32>(), it.key_as::<i64>(), it.key_as::<u8>()));
    assert_eq!(keys, [(Some(1042), None, None), (Some(300), Some(300), None)]);
}

#[test]
fn keys_need_a_declared_type_and_only_so_many_types_have_them() {
    let dir = TempDir::new().unwrap();
    let logger = Logger::open(&dir).unwrap();
    assert_eq!(logger.declare_key::<u8>(ORDER).unwrap_err().kind(), ErrorKind::InvalidArgument);
    let keyed = Declaration::new("n", Encoding::Bytes).unwrap().with_key(Some(KeyShape::U8));
    (0..1024).for_each(|number| logger.declare(Type(number << 12), &keyed).unwrap());
    assert!(logger.declare(ORDER, &keyed).unwrap_err().to_string().contains("at most 1024"));
    assert!((0..1024).all(|number| logger.put(Type(number << 12), b"12", b"").is_err()));
    logger.put(ORDER, b"12", b"").unwrap();
}
