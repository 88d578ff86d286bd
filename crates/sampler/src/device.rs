//! Reading the GPUs through NVML. All that it gives is for a whole device, whoever is using it.

use std::time::Duration;

use nvml_wrapper::enum_wrappers::device::{Clock as Domain, TemperatureSensor};
use nvml_wrapper::enums::gpm::GpmMetricId;
use nvml_wrapper::gpm::{GpmSample, gpm_metrics_get};
use nvml_wrapper::{Device, Nvml};
use warplight_format::{Clock, Events, Gauge, Reading};

use crate::sheet::Sheet;

/// GPM refreshes no faster.
const PERIOD: Duration = Duration::from_millis(100);
const GPM: [(Gauge, GpmMetricId); 4] = [
    (Gauge::SM_ACTIVE, GpmMetricId::SmUtil),
    (Gauge::OCCUPANCY, GpmMetricId::SmOccupancy),
    (Gauge::TENSOR, GpmMetricId::AnyTensorUtil),
    (Gauge::DRAM, GpmMetricId::DramBwUtil),
];

type Values = Vec<(Gauge, Option<u32>)>;

struct Gpu<'a> {
    device: Device<'a>,
    uuid: String,
    has_gpm: bool,
    last_gpm: Option<GpmSample<'a>>,
}

/// Reads every GPU until the run ends. Without NVML there are no readings, and reports say so.
pub(crate) fn read(sheet: &Sheet) {
    let Ok(nvml) = Nvml::init() else { return };
    let devices =
        (0..nvml.device_count().unwrap_or_default()).map(|index| nvml.device_by_index(index));
    let mut gpus: Vec<_> = devices.filter_map(|device| Gpu::new(device.ok()?)).collect();
    for gpu in &gpus {
        let limits = gpu.limits();
        sheet.note(|events| gpu.write(limits, events));
    }
    while !gpus.is_empty() {
        for gpu in &mut gpus {
            let values = [gpu.gauges(), gpu.activity(&nvml).unwrap_or_default()].concat();
            sheet.measure(|events, _| gpu.write(values, events));
        }
        if !sheet.wait(PERIOD) {
            break;
        }
    }
}

impl<'a> Gpu<'a> {
    fn new(device: Device<'a>) -> Option<Self> {
        let uuid = device.uuid().ok()?.trim_start_matches("GPU-").replace('-', "");
        Some(Self {
            has_gpm: device.gpm_support().unwrap_or_default(),
            device,
            uuid,
            last_gpm: None,
        })
    }

    fn limits(&self) -> Values {
        let power = self
            .device
            .enforced_power_limit()
            .ok()
            .zip(self.device.power_management_limit_default().ok());
        vec![
            (Gauge::MOST_SM_CLOCK, self.device.max_clock_info(Domain::SM).ok()),
            (
                Gauge::POWER_LIMIT,
                power.and_then(|(limit, default)| limit.checked_div(default / 100)),
            ),
        ]
    }

    fn gauges(&self) -> Values {
        let device = &self.device;
        vec![
            (Gauge::UTILISATION, device.utilization_rates().ok().map(|it| it.gpu)),
            (Gauge::MEMORY, device.memory_info().ok().map(|it| (it.used >> 20) as u32)),
            (Gauge::POWER, device.power_usage().ok().map(|milliwatts| milliwatts / 1000)),
            (Gauge::SM_CLOCK, device.clock_info(Domain::SM).ok()),
            (Gauge::MEMORY_CLOCK, device.clock_info(Domain::Memory).ok()),
            (Gauge::TEMPERATURE, device.temperature(TemperatureSensor::Gpu).ok()),
            (Gauge::THROTTLE, device.current_throttle_reasons().ok().map(|it| it.bits() as u32)),
        ]
    }

    /// GPM's metrics since this was last called.
    fn activity(&mut self, nvml: &'a Nvml) -> Option<Values> {
        let earlier = self.last_gpm.take();
        self.last_gpm = self.has_gpm.then(|| self.device.gpm_sample().ok())?;
        let metrics =
            gpm_metrics_get(nvml, &earlier?, self.last_gpm.as_ref()?, &GPM.map(|it| it.1)).ok()?;
        let percents = metrics.into_iter().map(|metric| {
            metric.ok().filter(|it| it.value.is_finite()).map(|it| it.value.round() as u32)
        });
        Some(GPM.map(|it| it.0).into_iter().zip(percents).collect())
    }

    fn write(&self, values: Values, events: &mut Events) {
        let (time, gpu) = (Clock::Wall.now(), events.strings.intern(&self.uuid));
        let rows = values
            .into_iter()
            .filter_map(|(gauge, value)| Some(Reading { time, gpu, gauge, value: value? }));
        events.readings.extend(rows);
    }
}
