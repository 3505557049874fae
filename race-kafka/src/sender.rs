//! Sends records in order and with bounded memory, and moves the cursor over those that Kafka has acknowledged.

use std::collections::HashMap;
use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use racelog::{Cursor, Error, ErrorKind, Gap, Offset, Result, Time, Type};
use rdkafka::types::RDKafkaErrorCode as Code;

use crate::freshness::timestamp_ms;
use crate::link::{Connection, Outgoing};
use crate::record::KafkaRecord;
use crate::refusal::{Blame, RefusedEntry, blame, topic_error};
use crate::stall::{StallAction, StallTimer};
use crate::topic::partition_of;
use crate::window::{InFlight, Sent, Serial};
use crate::{Event, Shipment};

/// About this much is sent again after a kill.
const COMMIT_INTERVAL: Duration = Duration::from_millis(250);
const RECORDS_BETWEEN_TICKS: usize = 1024;
/// How long records in flight get to be answered, when the producer is about to be dropped.
const SETTLE_TIME: Duration = Duration::from_secs(3);
/// Topics gain partitions, and brokers forget a producer that stays silent.
const ROUTE_LIFETIME: Duration = Duration::from_secs(300);

/// Why sending stopped short.
pub(crate) enum Halt {
    Interrupted,
    /// Kafka refuses a batch of up to this many records, and does not tell which is at fault. The first is named.
    Refused(RefusedEntry, usize),
    /// The producer cannot go on, but a new one may.
    Broken(Code),
    /// Records have waited so long that a new producer must send them, with new timestamps.
    Stale,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(crate) struct Sender<'a> {
    shipment: &'a Shipment,
    stop: &'a dyn Fn() -> bool,
    report: &'a mut dyn FnMut(Event<'_>),
    cursor: Cursor,
    link: Connection,
    window: InFlight,
    /// For each topic and partition, the first record that this producer sent there.
    routes: HashMap<String, Vec<Option<Serial>>>,
    stall: StallTimer,
    trouble: Option<String>,
    committed_at: Instant,
    routed_at: Instant,
    /// Where the entries begin that are not yet sent. The reader of the log keeps it up to date.
    pub unsent: Option<Offset>,
    /// The entries that have left the window.
    pub acknowledged: u64,
}

impl<'a> Sender<'a> {
    pub fn new(
        shipment: &'a Shipment,
        cursor: Cursor,
        stop: &'a dyn Fn() -> bool,
        report: &'a mut dyn FnMut(Event<'_>),
    ) -> Result<Self> {
        Ok(Self {
            link: Connection::open(shipment, None)?,
            window: InFlight::default(),
            routes: HashMap::new(),
            stall: StallTimer::new(shipment.timeout),
            trouble: None,
            committed_at: Instant::now(),
            routed_at: Instant::now(),
            unsent: cursor.position(),
            acknowledged: 0,
            shipment,
            stop,
            report,
            cursor,
        })
    }

    /// Starts over at the first entry that is not acknowledged, with a new producer.
    pub fn reconnect(&mut self, batch_records: Option<usize>) -> Result<()> {
        self.link = Connection::open(self.shipment, batch_records)?;
        self.unsent = self.position();
        self.window = InFlight::default();
        self.routes.clear();
        Ok(())
    }

    /// The place before which every entry is acknowledged.
    pub fn position(&self) -> Option<Offset> {
        self.window.oldest().or(self.unsent)
    }

    pub fn is_idle(&self) -> bool {
        self.window.is_empty()
    }

    pub fn has_committed_all(&self) -> bool {
        self.position() == self.cursor.position()
    }

    /// Notes in the cursor that these entries do not reach Kafka.
    pub fn skip(&mut self, range: Range<Offset>) {
        self.cursor.skip(range);
    }

    /// Waits until the record can be queued, and queues it. After a `Halt` it has not been sent.
    pub fn send(
        &mut self,
        topic: &str,
        [resume, offset]: [Offset; 2],
        kind: Type,
        record: KafkaRecord<'_>,
    ) -> Result<(), Halt> {
        let serial = self.window.next_serial();
        if serial.is_multiple_of(RECORDS_BETWEEN_TICKS) {
            self.tick()?;
        }
        self.wait_until(|window| window.has_room_for(record.size_bytes))?;
        let partition = self.open_partition(topic, record.placement, serial)?;

        let sent = Sent { offset, resume, kind, size_bytes: record.size_bytes, at: Time::now() };
        let mut outgoing = Outgoing {
            topic,
            partition: Some(partition as i32),
            key: record.key,
            payload: record.value,
            timestamp: Some(timestamp_ms(record.time, sent.at)),
            headers: Some(record.headers),
            delivery_opaque: serial,
        };
        while let Err((code, returned)) = self.link.send(outgoing) {
            outgoing = returned;
            match code {
                // The user's settings make librdkafka's queue smaller than the window.
                Code::QueueFull if !self.is_idle() => self.pause()?,
                Code::QueueFull | Code::MessageSizeTooLarge => {
                    self.drain()?;
                    return Err(Halt::Refused(RefusedEntry { sent, code }, 1));
                }
                _ => return Err(self.diagnose(Vec::new(), code)),
            }
        }
        self.window.push(sent);
        Ok(())
    }

    /// Chooses the partition for the record `serial`, and waits until it is safe to send it there.
    ///
    /// A broker takes any sequence number from a producer that it does not know yet. So if the first batch fails, the
    /// second can land before it, idempotence or not. Therefore the first record to a partition travels alone.
    fn open_partition(
        &mut self,
        topic: &str,
        placement: &[u8],
        serial: Serial,
    ) -> Result<usize, Halt> {
        let openers = loop {
            if let Some(openers) = self.routes.get_mut(topic) {
                break openers;
            }
            let partitions = self.count_partitions(topic)?;
            self.routes.insert(topic.to_owned(), vec![None; partitions]);
        };
        let partition = partition_of(placement, openers.len());
        let opener = *openers[partition].get_or_insert(serial);
        self.wait_until(|window| opener == serial || window.is_acknowledged(opener))?;
        Ok(partition)
    }

    fn count_partitions(&mut self, topic: &str) -> Result<usize, Halt> {
        loop {
            self.pause()?;
            match self.link.count_partitions(topic) {
                Ok(partitions) => return Ok(partitions),
                Err(code) if blame(code) == Blame::Topic => {
                    return Err(topic_error(topic, code).into());
                }
                Err(Code::UnknownTopicOrPartition) => {
                    self.trouble = Some(format!("there is no topic {topic}"))
                }
                // The connection's own complaint says more.
                Err(_) => self.tick()?,
            }
        }
    }

    /// Waits until all that was sent is acknowledged.
    pub fn drain(&mut self) -> Result<(), Halt> {
        self.wait_until(InFlight::is_empty)
    }

    fn wait_until(&mut self, done: impl Fn(&InFlight) -> bool) -> Result<(), Halt> {
        while !done(&self.window) {
            self.pause()?;
        }
        Ok(())
    }

    /// One step of a wait for Kafka. The longer the wait, the longer the step.
    fn pause(&mut self) -> Result<(), Halt> {
        let waited = self.check_stall()?;
        thread::sleep((waited / 4).clamp(Duration::from_millis(1), Duration::from_millis(250)));
        self.tick()
    }

    /// Takes in what Kafka has answered, and does what is due.
    pub fn tick(&mut self) -> Result<(), Halt> {
        let failed = self.collect();
        if let Some(&(_, code)) = failed.first() {
            return Err(self.diagnose(failed, code));
        }
        if self.committed_at.elapsed() >= COMMIT_INTERVAL {
            self.commit()?;
        }
        if self.routed_at.elapsed() >= ROUTE_LIFETIME {
            self.routes.clear();
            self.routed_at = Instant::now();
        }
        if (self.stop)() {
            self.settle();
            return Err(Halt::Interrupted);
        }
        if self.window.is_stale(Time::now()) {
            return Err(Halt::Stale);
        }
        if !self.is_idle() {
            self.check_stall()?;
        }
        Ok(())
    }

    pub fn commit(&mut self) -> Result<()> {
        self.committed_at = Instant::now();
        if let Some(position) =
            self.position().filter(|&position| Some(position) != self.cursor.position())
        {
            self.cursor.commit(position)?;
            self.tell(Event::Progress(self.acknowledged));
        }
        Ok(())
    }

    pub fn tell(&mut self, event: Event<'_>) {
        if let Event::Gap(Gap { from: Some(from), to: Some(to), .. }) = event {
            self.skip(from..to);
        }
        (self.report)(event);
    }

    pub fn say(&mut self, notice: &str) {
        self.tell(Event::Notice(notice));
    }

    /// Returns the records that failed.
    fn collect(&mut self) -> Vec<(Serial, Code)> {
        let reports = self.link.poll();
        for line in reports.log {
            self.say(&self.shipment.settings.redact(&line));
        }
        let passed: usize =
            reports.acknowledged.into_iter().map(|serial| self.window.acknowledge(serial)).sum();
        if passed > 0 {
            self.acknowledged += passed as u64;
            self.trouble = None;
            if self.stall.progress() {
                self.say("Kafka answers again");
            }
        }
        if let Some(trouble) = reports.trouble {
            self.trouble = Some(self.shipment.settings.redact(&trouble));
        }
        reports.failed
    }

    /// Gives the records in flight a moment to be answered, so that fewer are sent twice. Returns those that failed.
    fn settle(&mut self) -> Vec<(Serial, Code)> {
        let (began, mut failed) = (Instant::now(), self.collect());
        while !self.link.is_settled() && began.elapsed() < SETTLE_TIME {
            thread::sleep(Duration::from_millis(2));
            failed.extend(self.collect());
        }
        failed
    }

    /// One failure ends the producer and fails all that it holds. This finds the one among them that was the cause.
    fn diagnose(&mut self, mut failed: Vec<(Serial, Code)>, symptom: Code) -> Halt {
        failed.extend(self.settle());
        let causes = failed.iter().filter(|(_, code)| blame(*code) != Blame::Nobody);
        let Some(&(serial, code)) = causes.min_by_key(|(serial, _)| serial) else {
            return Halt::Broken(symptom);
        };
        let sent = self.window.get(serial);
        if blame(code) == Blame::Topic {
            return topic_error(&self.shipment.topic.name_for(sent.kind), code).into();
        }
        let batch_records = failed.iter().filter(|(_, other)| *other == code).count();
        Halt::Refused(RefusedEntry { sent, code }, batch_records)
    }

    /// Returns how long Kafka has kept us waiting.
    fn check_stall(&mut self) -> Result<Duration> {
        match self.stall.waiting(Instant::now()) {
            StallAction::Wait(waited) => Ok(waited),
            StallAction::Complain(waited) => {
                let silence = self.silence(waited);
                self.say(&format!("{silence}. Still waiting; the entries stay in the log"));
                Ok(waited)
            }
            StallAction::GiveUp(waited) => {
                let way_on = "Run again to go on from the cursor, with a longer --timeout or --follow to keep waiting";
                Err(Error::new(ErrorKind::TimedOut, format!("{}. {way_on}", self.silence(waited))))
            }
        }
    }

    fn silence(&self, waited: Duration) -> String {
        let (brokers, why) =
            (&self.shipment.brokers, self.trouble.as_deref().unwrap_or("no answer"));
        format!("Kafka at {brokers} has acknowledged nothing for {} s: {why}", waited.as_secs())
    }
}
