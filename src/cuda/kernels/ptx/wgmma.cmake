# Writes the wgmma wrappers to OUTPUT. For each input type and tile width:
#
#     wgmma<Variant>(input_tag, acc, a_descriptor, b_descriptor, add)     acc = A B, plus acc if `add`
#
# Bit 0 of Variant is about A and bit 1 about B: "MN-major" for 16-bit inputs, "unsigned" or "e5m2" for bytes. For tf32 and
# bf16, A may also be four registers.
set(text "#pragma once\n#include \"cuda/kernels/common/scheme.cuh\"\n")
foreach(width 16 32 64 96 112 128 144 160 176 192 208 224 256)
    foreach(input bf16 f16 tf32 int8 fp8)
        set(sum float)
        set(constraint f)
        if(input STREQUAL int8)
            set(sum uint32_t)
            set(constraint r)
            set(forms k32.s32.s8.s8 k32.s32.u8.s8 k32.s32.s8.u8 k32.s32.u8.u8)
        elseif(input STREQUAL fp8)
            set(forms e4m3.e4m3 e5m2.e4m3 e4m3.e5m2 e5m2.e5m2)
            list(TRANSFORM forms REPLACE ".+" "k32.f32.\\0|, 1, 1")
        elseif(input STREQUAL tf32)
            set(forms "k8.f32.tf32.tf32|, 1, 1")
        else()
            set(forms "0, 0" "1, 0" "0, 1" "1, 1")
            list(TRANSFORM forms PREPEND "k16.f32.${input}.${input}|, 1, 1, ")
        endif()
        math(EXPR a "${width} / 2")
        math(EXPR last "${a} - 1")
        math(EXPR b "${a} + 1")
        math(EXPR add "${a} + 2")
        set(registers %0)
        set(outputs "\"+${constraint}\"(d[0])")
        foreach(i RANGE 1 ${last})
            string(APPEND registers ", %${i}")
            string(APPEND outputs ", \"+${constraint}\"(d[${i}])")
        endforeach()
        string(APPEND text "template <int Variant> __device__ __forceinline__ void "
               "wgmma(${input}_input, ${sum} (&d)[${a}], uint64_t a, uint64_t b, int add) {\n")
        set(variant 0)
        foreach(form ${forms})
            string(REGEX MATCH "([^|]*)\\|?(.*)" ignored "${form}")
            string(APPEND text "    if constexpr (Variant == ${variant})\n"
                   "        asm volatile(\"{ .reg .pred p; setp.ne.b32 p, %${add}, 0; "
                   "wgmma.mma_async.sync.aligned.m64n${width}${CMAKE_MATCH_1} {${registers}}, %${a}, %${b}, "
                   "p${CMAKE_MATCH_2}; }\" : ${outputs} : \"l\"(a), \"l\"(b), \"r\"(add));\n")
            math(EXPR variant "${variant} + 1")
        endforeach()
        string(APPEND text "}\n")
        if(input STREQUAL tf32 OR input STREQUAL bf16)
            math(EXPR a1 "${a} + 3")
            math(EXPR a2 "${a} + 4")
            math(EXPR a3 "${a} + 5")
            math(EXPR mn_major "${a} + 6")
            set(form "k8.f32.tf32.tf32|")
            if(input STREQUAL bf16)
                set(form "k16.f32.bf16.bf16|, %${mn_major}")
            endif()
            string(REGEX MATCH "([^|]*)\\|(.*)" ignored "${form}")
            string(APPEND text "template <int Variant> __device__ __forceinline__ void wgmma(${input}_input, "
                   "float (&d)[${a}], const uint32_t (&a)[4], uint64_t b, int add) {\n    asm volatile(\"{ .reg .pred p; "
                   "setp.ne.b32 p, %${add}, 0; wgmma.mma_async.sync.aligned.m64n${width}${CMAKE_MATCH_1} {${registers}}, "
                   "{%${a}, %${a1}, %${a2}, %${a3}}, %${b}, p, 1, 1${CMAKE_MATCH_2}; }\" : ${outputs} : \"r\"(a[0]), "
                   "\"l\"(b), \"r\"(add), \"r\"(a[1]), \"r\"(a[2]), \"r\"(a[3]), \"n\"(Variant / 2));\n}\n")
        endif()
    endforeach()
endforeach()

# wgmma_from_registers(type, acc, a, b_descriptor)     acc += A B, for a K-major B
foreach(width 32 64 128 176 256)
    math(EXPR count "${width} / 2")
    math(EXPR last "${count} + 3")
    set(operands "")
    set(outputs "")
    foreach(i RANGE ${last})
        list(APPEND operands %${i})
        if(i LESS count)
            list(APPEND outputs "\"+f\"(d[${i}])")
        endif()
    endforeach()
    list(SUBLIST operands 0 ${count} d)
    list(SUBLIST operands ${count} 4 a)
    foreach(name d a outputs)
        list(JOIN ${name} ", " ${name})
    endforeach()
    math(EXPR b "${count} + 4")
    foreach(input bf16 f16)
        string(APPEND text "__device__ __forceinline__ void wgmma_from_registers(${input}_input, float (&d)[${count}], "
               "const uint32_t (&a)[4], uint64_t b) {\n    asm volatile(\"wgmma.mma_async.sync.aligned.m64n${width}k16"
               ".f32.${input}.${input} {${d}}, {${a}}, %${b}, 1, 1, 1, 0;\" : ${outputs} : \"r\"(a[0]), \"r\"(a[1]), "
               "\"r\"(a[2]), \"r\"(a[3]), \"l\"(b));\n}\n")
    endforeach()
endforeach()
file(WRITE ${OUTPUT} "${text}")
