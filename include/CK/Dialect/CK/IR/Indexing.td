//===- Indexing.td - Ops that move and order elements ------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_IR_INDEXING_TD
#define CK_DIALECT_CK_IR_INDEXING_TD

include "CK/Dialect/CK/IR/CKAttrs.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def CK_ElementTensor : RankedTensorOf<[CK_Element]>;
def CK_IndexTensor : RankedTensorOf<[I32, I64]>;

class CK_IndexingOp<string mnemonic, list<Trait> traits = []>
    : CK_Op<mnemonic, [Pure] # traits> {
  let hasVerifier = 1;
}

def CK_GatherOp : CK_IndexingOp<"gather",
    [AllElementTypesMatch<["source", "result"]>]> {
  let summary = "Reads a tensor at positions that other tensors give";
  let description = [{
    Each letter of the source that the result lacks takes its position from one
    of the `indices`, in order. Their terms have letters of the result. An index
    outside the source, such as a negative one, gives 0.

    ```mlir
    %rows = ck.gather "vd,bt->btd" %table, %tokens
       : tensor<100x64xf16>, tensor<2x8xi64> -> tensor<2x8x64xf16>
    ```
  }];
  let arguments = (ins StrAttr:$layout, CK_ElementTensor:$source,
                       Variadic<CK_IndexTensor>:$indices);
  let results = (outs CK_ElementTensor:$result);
  let assemblyFormat = [{
    $layout $source `,` $indices attr-dict `:` type($source) `,` type($indices)
    `->` type($result)
  }];
  let extraClassDeclaration = [{
    /// The letters of the source that the indices stand for.
    std::string getIndexedLetters();
  }];
}

def CK_ScatterOp : CK_IndexingOp<"scatter", [
    AllTypesMatch<["dest", "result"]>,
    AllElementTypesMatch<["dest", "updates"]>]> {
  let summary = "A tensor with elements replaced at positions that others give";
  let description = [{
    Each letter of the destination that the updates lack takes its position from
    one of the `indices`, in order. Their terms have letters of the updates. An
    update with an index outside the destination is dropped. Where several
    updates meet in an element, it gets one of them.

    ```mlir
    %new = ck.scatter "sd,td,t->sd" %cache, %rows, %slots
       : tensor<100x64xf16>, tensor<8x64xf16>, tensor<8xi32>
    ```
  }];
  let arguments = (ins StrAttr:$layout, CK_ElementTensor:$dest,
                       CK_ElementTensor:$updates,
                       Variadic<CK_IndexTensor>:$indices);
  let results = (outs CK_ElementTensor:$result);
  let assemblyFormat = [{
    $layout $dest `,` $updates `,` $indices attr-dict `:` type($dest) `,`
    type($updates) `,` type($indices)
  }];
  let extraClassDeclaration = [{
    /// The letters of the destination that the indices stand for.
    std::string getIndexedLetters();
  }];
}

def CK_ScanOp : CK_IndexingOp<"scan"> {
  let summary = "The running `sum`, `max` or `min` along one letter";
  let description = [{
    Each element becomes what `ck.aggregate` gives for itself and those before
    it.

    ```mlir
    %sums = ck.scan sum "mn->mn" over "n" %x : tensor<8x64xf16> -> tensor<8x64xf32>
    ```
  }];
  let arguments = (ins CK_FoldKindAttr:$kind, StrAttr:$layout, StrAttr:$over,
                       RankedTensorOf<[CK_Number, I16, I64]>:$input);
  let results = (outs RankedTensorOf<[CK_Number, I16, I64]>:$result);
  let assemblyFormat = [{
    `` $kind $layout `over` $over $input attr-dict `:` type($input) `->`
    type($result)
  }];
  let extraClassDeclaration = [{
    /// f32, f64, i32 or i64.
    Type getComputeType();
  }];
}

def CK_TopKOp : CK_IndexingOp<"top_k",
    [AllElementTypesMatch<["input", "values"]>]> {
  let summary = "The greatest elements along one letter, and their positions";
  let description = [{
    The results have a letter of their own in place of the one that is searched.
    Its extent, k, is static and at most that letter's. The greatest element
    comes first, or with `smallest` the least. NaN is greater than any number,
    and of equal elements the earlier one comes first.

    ```mlir
    %values, %positions = ck.top_k "mn->mk,mk" %x
       : tensor<8x64xf32> -> tensor<8x4xf32>, tensor<8x4xi32>
    ```
  }];
  let arguments = (ins StrAttr:$layout,
                       RankedTensorOf<[CK_Number, I16, I64]>:$input,
                       UnitAttr:$smallest);
  let results = (outs RankedTensorOf<[CK_Number, I16, I64]>:$values,
                      CK_IndexTensor:$positions);
  let assemblyFormat = [{
    (`smallest` $smallest^)? $layout $input attr-dict `:` type($input) `->`
    type(results)
  }];
  let extraClassDeclaration = [{
    /// The letter that is searched, and the one that counts the results.
    std::pair<char, char> getRankedLetters();
  }];
}

def CK_GroupOp : CK_IndexingOp<"group"> {
  let summary = "Sorts a list by small integer keys, as tokens are by expert";
  let description = [{
    `sizes` counts the entries that have each key, as a grouped `ck.gemm` takes
    them. Its extent is static. `order` lists the entries by key, and those of one
    key by position. Entries whose key is not among the sizes come last. `places`
    gives each entry's position in `order`.

    ```mlir
    %sizes, %order, %places = ck.group %experts
       : tensor<64xi32> -> tensor<8xi32>, tensor<64xi32>, tensor<64xi32>
    ```
  }];
  defvar row = TensorRankOf<[I32], [1]>;
  let arguments = (ins TensorRankOf<[I32, I64], [1]>:$keys);
  let results = (outs row:$sizes, row:$order, row:$places);
  let assemblyFormat = "$keys attr-dict `:` type($keys) `->` type(results)";
}

#endif // CK_DIALECT_CK_IR_INDEXING_TD
