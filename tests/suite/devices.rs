//! Listing and choosing adapters.

use gridprop::{BackendKind, Error, GpuTrainer};

use crate::common::gpu;

#[test]
fn an_adapter_opens_by_its_number_or_name() {
    let adapters = pollster::block_on(GpuTrainer::adapters());
    assert_eq!(adapters.first(), gpu().as_ref().map(GpuTrainer::adapter));
    for best in adapters.iter().take(1) {
        for text in ["0".to_owned(), best.name.to_uppercase()] {
            let opened = pollster::block_on(GpuTrainer::with_adapter(&text)).unwrap();
            assert_eq!((opened.adapter(), opened.device().backend), (best, BackendKind::Gpu));
        }
    }
    let error = pollster::block_on(GpuTrainer::with_adapter("abacus")).unwrap_err();
    assert!(matches!(error, Error::NoAdapter(_)));
    assert!(adapters.iter().all(|adapter| error.to_string().contains(&adapter.name)), "{error}");
}

/// Executors such as tokio move futures between threads, and run blocking calls within them.
#[test]
fn it_opens_and_runs_inside_a_future_on_another_thread() {
    let future = async {
        let (gpu, network) = (GpuTrainer::new().await?, gridprop::Network::new(&[2, 3, 1])?);
        Ok::<_, Error>(gpu.gradients(&network, &[0.0; 13], &gridprop::synthetic::rings(10, 0)?)?.cost)
    };
    match std::thread::spawn(|| pollster::block_on(future)).join().unwrap() {
        Ok(cost) => assert!((cost - 2f64.ln()).abs() < 1e-6),
        Err(error) => assert!(gpu().is_none(), "{error}"),
    }
}

#[cfg(feature = "cli")]
#[test]
fn the_command_lists_what_the_library_finds() {
    let (folder, adapters) = (crate::cli::Folder::new(), pollster::block_on(GpuTrainer::adapters()));
    let (listed, text) = (folder.json("devices"), folder.run("devices"));
    assert_eq!(listed["adapters"], serde_json::to_value(&adapters).unwrap());
    assert!(adapters.iter().all(|adapter| text.contains(&adapter.name)) && text.contains("auto"), "{text}");
    let has_hardware = gpu().is_some_and(|gpu| !gpu.device().software);
    assert_eq!(listed["auto"]["long_jobs"], if has_hardware { "gpu" } else { "cpu" });
    assert!(folder.ends("bench train-tiny --adapter abacus", 1).1.contains("no GPU adapter"));
}
