# The headers that are installed for plug-ins. A header that one of them includes must be listed too.
set(public_headers
    kernels/base/level.hpp kernels/base/number.hpp kernels/base/sample_type.hpp kernels/base/simd.hpp
    kernels/device/atomics.hpp kernels/device/crew.hpp kernels/device/cuda.cuh kernels/device/device.hpp
    kernels/device/grid.hpp kernels/device/grid_cpu.hpp kernels/device/grid_gpu.cuh kernels/device/vectors.hpp
    kernels/marks/column.hpp
    kernels/portable.hpp kernels/select/find_passing.hpp kernels/select/page.hpp kernels/select/receipt.hpp
    kernels/select/select.hpp kernels/select/select_cpu.hpp kernels/select/select_gpu.cuh kernels/widen/packing.hpp
    pipeline/archive.hpp pipeline/block.hpp pipeline/block_writer.hpp pipeline/candidate.hpp pipeline/change.hpp
    pipeline/combiner.hpp pipeline/component.hpp pipeline/control.hpp pipeline/frame_tap.hpp pipeline/plugins/stamp.hpp
    pipeline/registry.hpp pipeline/settings/checker.hpp
    pipeline/settings/mistake.hpp pipeline/settings/parameters.hpp pipeline/settings/quantity.hpp
    pipeline/settings/readers.hpp pipeline/settings/value.hpp pipeline/settings/words.hpp pipeline/sink.hpp
    pipeline/source.hpp pipeline/span_search.hpp pipeline/stage.hpp pipeline/stage_status.hpp pipeline/stream.hpp
    pipeline/system/counter.hpp pipeline/system/descriptor.hpp pipeline/system/waiting.hpp pipeline/table.hpp
    pipeline/text/text_file.hpp
    stages/formats/format.hpp stages/io/damage_tally.hpp stages/io/input_file.hpp)
