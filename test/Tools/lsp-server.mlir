// RUN: grep '^{\|^// -----' %s | ck-lsp-server --lit-test | FileCheck %s
{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"processId":1,"rootPath":"","capabilities":{}}}
// -----
{"jsonrpc":"2.0","method":"textDocument/didOpen","params":{"textDocument":{"uri":"test:///f.mlir","languageId":"mlir","version":1,"text":"func.func @f(%a: tensor<4x8xf16>) {\n%c = ck.gemm \"mk,kn->mn\" %a, %a : tensor<4x8xf16>, tensor<4x8xf16> -> tensor<4x8xf32>\nreturn\n}"}}}
// CHECK: "message": "'ck.gemm' op extents of 'k' must match, but are 8 in 'mk' and 4 in 'kn'"
// -----
{"jsonrpc":"2.0","id":1,"method":"shutdown"}
// -----
{"jsonrpc":"2.0","method":"exit"}
