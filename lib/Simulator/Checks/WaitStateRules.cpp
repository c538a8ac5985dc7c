//===- WaitStateRules.cpp - The table of wait states ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// The rows are those of AMD's ISA guides. Figures for some numbers of passes,
// and the rows that say so, are what LLVM 22 pads its own code with.
//
//===----------------------------------------------------------------------===//

#include "Checks/WaitStateRules.h"

using namespace ck::sim;
using namespace ck::sim::rules;

constexpr unsigned kCdna3On = Gfx942 | Gfx950;
constexpr unsigned kCdna2On = Gfx90a | kCdna3On;
constexpr unsigned kGfx9 = Gfx906 | Gfx908 | kCdna2On;
constexpr unsigned kRdna3On = Gfx110x | Gfx115x | Gfx120x;
constexpr uint32_t kNotMfma = Valu | Vmem | Lds;

constexpr Rule kRules[] = {
    // 4.5, "Manually Inserted Wait States".
    {kGfx9, {SetReg, Results}, ModeRegister, {SetReg | GetReg, Sources}, 2},
    {kGfx9, {Salu, Results}, M0, {ScalarRelativeMove | Flat | Lds, Sources}, 1},
    {kGfx9, {Valu, Results}, Sgprs | Vcc, {Vmem, Sources}, 5},
    {kGfx9,
     {Valu, Results},
     Sgprs | Vcc,
     {ReadLane | WriteLane, LaneSelect},
     4},
    {kGfx9, {Valu, Results}, Vcc, {DivFmas, Sources}, 4},
    {kGfx9, {Valu, Results}, Vgprs, {Dpp, Sources}, 2},
    {kGfx9, {Valu, Results}, Exec, {Dpp, ExecMask}, 5},
    {kGfx9 & ~kCdna3On, {Vmem, WideData}, Vgprs, {Valu | Mfma, Results}, 1},
    {kCdna3On, {Vmem, WideData}, Vgprs, {Valu | Mfma, Results}, 2},
    {kCdna3On, {Valu, Results}, Sgprs | Vcc | Exec, {Valu, Constants}, 2},
    {kCdna3On, {Valu, Results}, Exec, {ReadLane | WriteLane, ExecMask}, 4},
    {kCdna3On, {Valu, Results}, Vgprs, {ReadLane, Sources}, 1},
    {kCdna3On, {ShiftedResult, Results}, Vgprs, {Valu, Sources}, 1},
    {kCdna3On, {Transcendental, Results}, Vgprs, {PlainValu | Dot, Sources}, 1},
    {Gfx950, {Valu, Results}, Exec, {Permlane, ExecMask}, 4},
    {Gfx950, {Valu, Results}, Vgprs, {Permlane, Sources}, 2},

    // Chapter 7, "Dependency Resolution", of CDNA1.
    {Gfx908, {Valu, Results}, ArchVgprs, {Mfma | AccvgprWrite, Sources}, 2},
    {Gfx908, {Valu, Results}, Exec, {Mfma | AccvgprWrite, ExecMask}, 4},
    {Gfx908, {Mfma, Results}, Agprs, {Mfma, Addend}, 2, OtherRange},
    {Gfx908, {Mfma, Results}, Agprs, {Mfma, Factors}, 4},
    {Gfx908, {Mfma, Results}, Agprs, {AccvgprRead, Sources}, {4, 6, 10, 18}},
    {Gfx908, {Mfma, Results}, Agprs, {AccvgprWrite, Results}, {1, 3, 7, 15}},
    {Gfx908, {Mfma, Addend}, Agprs, {AccvgprWrite, Results}, {0, 1, 5, 13}},
    {Gfx908, {AccvgprWrite, Results}, Agprs, {Mfma, Addend}, 1},
    {Gfx908, {AccvgprWrite, Results}, Agprs, {Mfma, Factors}, 3},
    {Gfx908, {AccvgprWrite, Results}, Agprs, {AccvgprRead, Sources}, 3},
    // LLVM only.
    {Gfx908, {AccvgprRead, Results}, ArchVgprs, {Vmem | Lds, Sources}, 2},

    // The same section of CDNA2 to CDNA4. That a load must not overwrite an
    // MFMA's result or addend is from LLVM.
    {kCdna2On,
     {PlainValu | Transcendental, Results},
     Vgprs,
     {Mfma, Sources},
     2},
    {kCdna2On, {Valu, Results}, Exec, {Mfma, ExecMask}, 4},
    {kCdna2On, {Dot, Results}, Vgprs, {Dot, Factors}, 3},
    {kCdna2On,
     {Dot, Results},
     Vgprs,
     {kNotMfma | Mfma, Sources},
     3,
     OtherOpcode},
    {kCdna2On, {Dot, Results}, Vgprs, {Valu, Results}, 3, OtherOpcode},
    {Gfx90a,
     {Xdl | Sgemm, Results},
     Vgprs,
     {Xdl | Sgemm, Addend},
     {2, 4, 8, 16},
     OtherRange},
    {Gfx90a,
     {Xdl | Sgemm, Results},
     Vgprs,
     {Dgemm, Addend},
     {3, 5, 9, 17},
     OtherRange},
    {Gfx90a, {Xdl | Sgemm, Addend}, Vgprs, {kNotMfma, Results}, {1, 3, 7, 15}},
    {kCdna3On, {Xdl, Addend}, Vgprs, {kNotMfma, Results}, {1, 3, 7, 15}},
    {kCdna3On,
     {Xdl | Sgemm, Results},
     Vgprs,
     {Mfma, Addend},
     {2, 0, 0, 0},
     SameRange},
    {Gfx942, {Xdl, Results}, Vgprs, {Mfma, Addend}, {3, 5, 9, 17}, OtherRange},
    {Gfx950, {Xdl, Results}, Vgprs, {Xdl, Addend}, {4, 6, 10, 18}, OtherRange},
    {Gfx950,
     {Xdl, Results},
     Vgprs,
     {Sgemm | Dgemm, Addend},
     {3, 6, 10, 18},
     OtherRange},
    {Gfx942, {Sgemm, Results}, Vgprs, {Xdl, Addend}, {2, 4, 8, 16}, OtherRange},
    {kCdna3On,
     {Sgemm, Results},
     Vgprs,
     {Sgemm | Dgemm, Addend},
     {2, 4, 8, 16},
     OtherRange},
    {Gfx90a, {Dgemm4x4, Results}, Vgprs, {Dgemm, Addend}, 4},
    {kCdna3On, {Dgemm4x4, Results}, Vgprs, {Sgemm | Dgemm, Addend}, 4},
    {Gfx90a, {Dgemm16x16, Results}, Vgprs, {Dgemm, Addend}, 9, OtherRange},
    {Gfx942,
     {Dgemm16x16, Results},
     Vgprs,
     {Sgemm | Dgemm, Addend},
     9,
     OtherRange},
    {Gfx950,
     {Dgemm16x16, Results},
     Vgprs,
     {Sgemm | Dgemm, Addend},
     17,
     OtherRange},
    {Gfx90a, {Xdl | Sgemm, Results}, Vgprs, {Mfma, Factors}, {5, 7, 11, 19}},
    {Gfx90a,
     {Xdl | Sgemm, Results},
     Vgprs,
     {kNotMfma, Sources},
     {5, 7, 11, 19}},
    {Gfx90a,
     {Xdl | Sgemm, Results},
     Vgprs,
     {kNotMfma, Results},
     {5, 7, 11, 19}},
    {Gfx942, {Xdl, Results}, Vgprs, {Mfma, Factors}, {5, 7, 11, 19}},
    {Gfx942, {Xdl, Results}, Vgprs, {kNotMfma, Sources}, {5, 7, 11, 19}},
    {Gfx942, {Xdl, Results}, Vgprs, {kNotMfma, Results}, {5, 7, 11, 19}},
    {Gfx950, {Xdl, Results}, Vgprs, {Mfma, Factors}, {5, 8, 12, 20}},
    {Gfx950, {Xdl, Results}, Vgprs, {kNotMfma, Sources}, {5, 8, 12, 20}},
    {Gfx950, {Xdl, Results}, Vgprs, {kNotMfma, Results}, {5, 8, 12, 20}},
    {kCdna3On, {Sgemm, Results}, Vgprs, {Mfma, Factors}, {4, 6, 10, 18}},
    {kCdna3On, {Sgemm, Results}, Vgprs, {kNotMfma, Sources}, {4, 6, 10, 18}},
    {kCdna3On, {Sgemm, Results}, Vgprs, {kNotMfma, Results}, {4, 6, 10, 18}},
    {kCdna2On, {Dgemm4x4, Results}, Vgprs, {Mfma, Factors}, 6},
    {kCdna2On, {Dgemm4x4, Results}, Vgprs, {Valu, Sources}, 6},
    {kCdna2On, {Dgemm4x4, Results}, Vgprs, {Valu, Results}, 6},
    {kCdna2On, {Dgemm4x4, Results}, Vgprs, {Vmem | Lds, Sources}, 9},
    {Gfx90a | Gfx942, {Dgemm16x16, Results}, Vgprs, {Mfma, Factors}, 11},
    {Gfx90a | Gfx942, {Dgemm16x16, Results}, Vgprs, {Valu, Sources}, 11},
    {Gfx90a | Gfx942, {Dgemm16x16, Results}, Vgprs, {Valu, Results}, 11},
    {Gfx950, {Dgemm16x16, Results}, Vgprs, {Mfma, Factors}, 19},
    {Gfx950, {Dgemm16x16, Results}, Vgprs, {Valu, Sources}, 19},
    {Gfx950, {Dgemm16x16, Results}, Vgprs, {Valu, Results}, 19},
    {kCdna2On, {Dgemm16x16, Results}, Vgprs, {Vmem | Lds, Sources}, 18},

    // RDNA3 7.9, and RDNA4 7.12.1.
    {kRdna3On,
     {Wmma, Results},
     Vgprs,
     {Wmma, Factors},
     1,
     Always,
     VectorInstructions},
    // LLVM only.
    {kRdna3On,
     {Valu, Results},
     Exec,
     {Permlane, ExecMask},
     1,
     Always,
     VectorInstructions},
    {Gfx110x,
     {Transcendental, Results},
     Vgprs,
     {Valu | Wmma, Sources},
     6,
     Always,
     VectorInstructionsOrWait},
};

ArrayRef<Rule> ck::sim::rules::getRules() { return kRules; }
