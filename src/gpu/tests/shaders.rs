//! Every kernel as naga sees it. These tests need no GPU.

use std::collections::BTreeSet;
use std::mem::offset_of;

use naga::valid::{Capabilities, ValidationFlags, Validator};
use naga::{AddressSpace, Module, ScalarKind, TypeInner};

use crate::backend::Entries;
use crate::gpu::kernels::{self, Variant};
use crate::gpu::medium::Medium;
use crate::gpu::params::*;
use crate::gpu::small::Small;
use crate::gpu::tuning::{Tile, Tuning};
use crate::gpu::{Adapter, AdapterKind, Choice};
use crate::{Activation, Network};

const ACTIVATIONS: [Activation; 3] = [Activation::Tanh, Activation::Logistic, Activation::Relu];

/// Every tile and switch, and networks and grids of each form, at the least limits that a GPU may have.
fn variants() -> Vec<Variant> {
    let mut all = Vec::new();
    for kind in [AdapterKind::Discrete, AdapterKind::Software] {
        let tuning = &Tuning::new(kind, &wgpu::Limits::default());
        all.extend([kernels::probabilities, kernels::gather, kernels::reduce].map(|kernel| kernel(tuning)));
        all.extend([kernels::grid_fold(tuning), kernels::grid_wild(tuning)]);
        for kernel in [kernels::loss, kernels::mix, kernels::update, kernels::grid_summary] {
            all.extend([false, true].map(|switch| kernel(tuning, switch)));
        }
        all.extend((1..=4).map(|b_quads| kernels::grid_multiply(tuning.grid_tile(b_quads))));
        for (widths, activation) in [&[200, 1][..], &[32, 64, 64, 1], &[300, 40, 7]].into_iter().zip(ACTIVATIONS) {
            let medium = Medium::new(tuning, &Network::new(widths).unwrap().with_activation(activation), 1, 32);
            all.extend(medium.as_ref().map(kernels::medium_gradient));
        }
        let sizes = [1, 2, 3, 4, 8, 16, 64];
        for tile in sizes.iter().flat_map(|&m| sizes.map(|n| tuning.tile(m, n, 1))).chain(Tile::STAGED) {
            all.push(kernels::weight_gradient(tile));
            all.extend(ACTIVATIONS.iter().flat_map(|&f| [kernels::forward(tile, f), kernels::backward(tile, f)]));
        }
        let widths: [&[usize]; 5] = [&[1, 1], &[7, 4], &[2, 3, 1], &[5, 7, 4, 3], &[2, 28, 1]];
        for (widths, activation) in widths.into_iter().zip(ACTIVATIONS.into_iter().cycle()) {
            let small = &Small::new(tuning, &Network::new(widths).unwrap().with_activation(activation)).unwrap();
            for (batch, switch) in [(1, false), (64, true), (128, false), (1000, true)] {
                let lanes = small.lanes(tuning, batch);
                all.extend([kernels::small_train(small, lanes, switch), kernels::small_gradient(small, lanes)]);
                all.push(kernels::small_predict(tuning, small, switch));
            }
        }
        for (inputs, units) in [(1, 0), (2, 1), (2, 3), (40, 2)] {
            for activation in ACTIVATIONS {
                let entries =
                    Entries::zeros(&Network::new(&[inputs, 1]).unwrap().with_activation(activation), units, 1);
                all.extend([
                    kernels::grid_direct(tuning, &entries),
                    kernels::grid_tabulate(tuning.grid_tile(1), &entries),
                ]);
            }
        }
    }
    all.sort_by_key(Variant::key);
    all.dedup_by_key(|variant| variant.key());
    all
}

fn parse(variant: &Variant) -> Module {
    let source = variant.source();
    naga::front::wgsl::parse_str(&source).unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)))
}

#[test]
fn every_variant_is_valid_and_within_the_limits() {
    let variants = variants();
    for variant in &variants {
        let (module, key) = (parse(variant), variant.key());
        let validated = Validator::new(ValidationFlags::all(), Capabilities::IMMEDIATES).validate(&module);
        validated.unwrap_or_else(|error| panic!("{key:?}: {error:?}"));
        let globals = || module.global_variables.iter().map(|(_, global)| global);
        let bytes = |space| -> u32 {
            let within = globals().filter(|global| global.space == space);
            within.map(|global| module.types[global.ty].inner.size(module.to_ctx())).sum()
        };
        assert!(
            bytes(AddressSpace::WorkGroup) <= wgpu::Limits::default().max_compute_workgroup_storage_size,
            "{key:?}"
        );
        assert!(bytes(AddressSpace::Immediate) as usize <= size_of::<Call>(), "{key:?}");
        assert!(globals().filter(|global| global.binding.is_some()).count() <= kernels::MOST_BINDINGS as usize);
        assert!(variant.lanes() <= kernels::MOST_LANES);
    }
    let files = std::fs::read_dir("shaders").unwrap();
    let files = files.filter_map(|file| Some(file.ok()?.file_name().to_str()?.strip_suffix(".wgsl")?.to_owned()));
    assert_eq!(files.collect::<BTreeSet<_>>(), variants.iter().map(|variant| variant.name().to_owned()).collect());
}

/// The name, offset and kind of scalar of each field of a WGSL struct.
fn fields(module: &Module, name: &str) -> Vec<(String, usize, Option<ScalarKind>)> {
    let (_, found) = module.types.iter().find(|(_, ty)| ty.name.as_deref() == Some(name)).unwrap();
    let TypeInner::Struct { members, .. } = &found.inner else { panic!("{name} is no struct") };
    let kind = |member: &naga::StructMember| module.types[member.ty].inner.scalar_kind();
    members.iter().map(|member| (member.name.clone().unwrap(), member.offset as usize, kind(member))).collect()
}

#[test]
fn structs_lie_alike_on_both_sides() {
    let twins = |kernel: &str| match kernel {
        "forward" | "backward" | "weight_gradient" => vec![("Params", Gemm::FIELDS)],
        "loss" | "probabilities" => vec![("Params", Logits::FIELDS)],
        "mix" | "small_predict" => vec![("Params", Blend::FIELDS)],
        "gather" | "small_gradient" | "small_train" => vec![("Params", Batches::FIELDS), ("Member", Member::FIELDS)],
        "medium_gradient" => vec![("Params", Batches::FIELDS), ("Layer", HeldLayer::FIELDS)],
        "reduce" => vec![("Params", Reduce::FIELDS)],
        "update" => vec![("Params", Update::FIELDS), ("Member", Member::FIELDS)],
        "grid_direct" => vec![("Params", Direct::FIELDS)],
        "grid_tabulate" => vec![("Params", Tabulate::FIELDS)],
        "grid_multiply" => vec![("Params", Multiply::FIELDS)],
        "grid_fold" => vec![("Params", Fold::FIELDS)],
        "grid_wild" => vec![("Params", Wild::FIELDS)],
        "grid_summary" => vec![("Params", Summary::FIELDS)],
        other => panic!("{other} has no twin"),
    };
    macro_rules! assert_offsets {
        ($module:expr, $name:ident: $($field:ident),+) => {
            let found: Vec<_> = fields($module, stringify!($name)).into_iter().map(|(name, at, _)| (name, at)).collect();
            assert_eq!(found, [$((stringify!($field).to_owned(), offset_of!($name, $field))),+]);
        };
    }
    let mut variants = variants();
    variants.dedup_by_key(|variant| variant.name());
    for variant in variants {
        let module = parse(&variant);
        for (name, twin) in twins(variant.name()) {
            let kind = |kind| Some(if kind == "f64" { ScalarKind::Float } else { ScalarKind::Uint });
            let expected: Vec<_> = (0..).zip(twin).map(|(k, &(name, ty))| (name.to_owned(), 4 * k, kind(ty))).collect();
            assert_eq!(fields(&module, name), expected, "{name} of {}", variant.name());
        }
        assert_offsets!(&module, Call: first_group, two, p);
        if variant.name() == "grid_summary" {
            assert_offsets!(&module, Line: scale, mass, least_cost, least_penalised);
        }
    }
}

#[test]
fn a_choice_among_several_adapters() {
    let adapter =
        |number, name: &str, kind| Adapter { number, name: name.into(), kind, api: "".into(), driver: "".into() };
    let all = [
        adapter(0, "GeForce RTX 4090", AdapterKind::Discrete),
        adapter(1, "UHD Graphics 770", AdapterKind::Integrated),
        adapter(2, "llvmpipe (LLVM 15.0.6)", AdapterKind::Software),
    ];
    let chosen = |text| Choice::Named(text).among(&all).ok().map(|adapter| adapter.number);
    assert_eq!(
        ["1", "uhd", "4090", "LLVMPIPE", "6", "radeon"].map(chosen),
        [Some(1), Some(1), Some(0), Some(2), None, None]
    );
    assert!(Choice::Hardware.among(&all[2..]).is_err() && Choice::Best.among(&all[2..]).is_ok());
}
