//===- Table.cpp - Read a CSV file of problems ----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Table.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::profiler;

static constexpr StringLiteral kGemmColumns[] = {"m", "n", "k", "layout_a",
                                                 "layout_b"};
static constexpr StringLiteral kConvColumns[] = {
    "g",     "n",      "k",        "c",         "filter",
    "input", "stride", "dilation", "pad_begin", "pad_end"};

static bool isKnown(StringRef column, bool isGemm) {
  return llvm::is_contained(isGemm ? ArrayRef(kGemmColumns) : kConvColumns,
                            column) ||
         column == "name" || column == "dtype" ||
         (isGemm ? column == "batch" : column == "op" || column == "layout");
}

/// Takes quotes and the space around each cell away. Fails on an open quote.
static std::optional<SmallVector<std::string>> splitCells(StringRef line,
                                                          char separator) {
  SmallVector<std::string> cells(1);
  bool isQuoted = false;
  for (auto [i, c] : llvm::enumerate(line)) {
    bool isQuote = c == '"' && (isQuoted || (i && line[i - 1] == '"') ||
                                StringRef(cells.back()).trim().empty());
    if (isQuote && !isQuoted && !StringRef(cells.back()).trim().empty())
      cells.back() += c;
    if (isQuote)
      isQuoted = !isQuoted;
    else if (c == separator && !isQuoted)
      cells.emplace_back();
    else
      cells.back() += c;
  }
  for (std::string &cell : cells)
    cell = StringRef(cell).trim().str();
  return isQuoted ? std::nullopt : std::optional(cells);
}

Expected<std::optional<Table>> Table::parseHeader(StringRef line) {
  for (char separator : {',', ';', '\t', '|'}) {
    Table table;
    table.separator = separator;
    table.columns = splitCells(line.lower(), separator).value_or(table.columns);
    auto has = [&](StringRef name) { return llvm::count(table.columns, name); };
    // The BLAS benchmarks and MIOpenDriver print tables of their results.
    if (!has("n") || !has("k") || has("transb") || has("flopcnt"))
      continue;
    for (std::string &column : table.columns)
      llvm::replace(column, ' ', '_');
    table.isGemm = has("m");
    for (StringRef name : table.isGemm ? ArrayRef(kGemmColumns) : kConvColumns)
      if (!has(name))
        return badInput("the header lacks the column '{0}'", name);
    for (StringRef name : table.columns)
      if (!name.empty() && has(name) > 1)
        return badInput("the header has the column '{0}' twice", name);
    return table;
  }
  return std::nullopt;
}

namespace {
/// Keeps the first error, so that the cells can be read one after another.
class Row {
public:
  int64_t getNumber(StringRef column) { return parse(cells[column], column); }

  Problem::Sizes getList(StringRef column) {
    std::string text = StringRef(cells[column]).lower();
    constexpr StringLiteral kTimes = "×";
    for (size_t at; (at = text.find(kTimes)) != std::string::npos;)
      text.replace(at, kTimes.size(), "x");
    Problem::Sizes numbers;
    for (StringRef item : llvm::split(text, 'x'))
      numbers.push_back(parse(item.trim(), column));
    return numbers;
  }

  /// The position of the cell's word, or else of `otherwise`, among `words`.
  size_t choose(StringRef column, StringRef otherwise,
                ArrayRef<StringRef> words) {
    StringRef given = cells[column].empty() ? otherwise : cells[column];
    const StringRef *found = llvm::find(words, given.lower());
    if (found != words.end())
      return found - words.begin();
    fail(llvm::formatv("{0} must be one of {1}, but is '{2}'", column,
                       llvm::join(words, ", "), given));
    return 0;
  }

  void fail(std::string reason) {
    if (error.empty())
      error = std::move(reason);
  }

  llvm::StringMap<std::string> cells;
  std::string error;

private:
  int64_t parse(StringRef text, StringRef column) {
    // Spreadsheets add this. Three digits might have been thousands.
    for (StringRef zeros : {".0", ".00", ",0", ",00"})
      if (text.consume_back(zeros))
        break;
    Expected<int64_t> number =
        parseNumber(text, column, !column.starts_with("pad"));
    if (number)
      return *number;
    fail(toString(number.takeError()));
    return 1;
  }
};
} // namespace

static void readGemm(Row &row, Problem &problem) {
  int64_t batch = row.cells.contains("batch") ? row.getNumber("batch") : 1;
  problem.extents['b'] = batch;
  for (char letter : StringRef("mnk"))
    problem.extents[letter] = row.getNumber({&letter, 1});
  bool isRowA = row.choose("layout_a", "", {"row", "col"}) == 0;
  bool isRowB = row.choose("layout_b", "", {"row", "col"}) == 0;
  problem.setGemmLayouts(isRowA, isRowB, batch > 1);
}

static void readConv(Row &row, Problem &problem,
                     const ProfileOptions &options) {
  problem.style = Style::Conv;
  problem.op =
      Kind(int(Kind::Forward) + row.choose("op", options.direction,
                                           {"fwd", "bwd_data", "bwd_weight"}));
  for (char letter : StringRef("gnkc"))
    problem.extents[letter] = row.getNumber({&letter, 1});
  for (auto [column, list] : {std::pair("input", &problem.input),
                              std::pair("filter", &problem.filter),
                              std::pair("stride", &problem.strides),
                              std::pair("dilation", &problem.dilations),
                              std::pair("pad_begin", &problem.padBegin),
                              std::pair("pad_end", &problem.padEnd)}) {
    *list = row.getList(column);
    if (list->size() != problem.input.size())
      row.fail(llvm::formatv("{0} has {1} values, but input has {2}", column,
                             list->size(), problem.input.size()));
  }
  if (problem.input.size() > 3)
    return row.fail("input has more than 3 values");
  bool isFirst =
      row.choose("layout", options.layout, {"channels_last", "channels_first"});
  problem.setConvLayouts(isFirst ? "ngcdhw,gkczyx,ngkdhw"
                                 : "ndhwgc,gkzyxc,ndhwgk");
}

Expected<std::optional<Problem>>
Table::parseRow(StringRef line, const ProfileOptions &options) const {
  std::optional<SmallVector<std::string>> cells = splitCells(line, separator);
  if (!cells)
    return badInput("a quoted cell does not end on its line");
  while (!cells->empty() && cells->back().empty())
    cells->pop_back();
  if (cells->empty() || StringRef(cells->front()).starts_with("#"))
    return std::nullopt;
  if (cells->size() > columns.size())
    return badInput("there are {0} cells, but the header has {1}",
                    cells->size(), columns.size());
  cells->resize(columns.size());
  Row row;
  for (auto [column, cell] : llvm::zip(columns, *cells))
    row.cells[column] = cell;

  Problem problem;
  problem.name = row.cells["name"];
  // CK's names for the types, then MLIR's.
  const StringRef types[] = {"fp64", "fp32", "fp16", "int8", "f64", "f32",
                             "f16",  "i8",   "bf16", "fp8",  "bf8", "tf32"};
  size_t code = row.choose("dtype", options.type, types);
  StringRef type = types[code < 4 ? code + 4 : code];
  problem.types.fill(type == "tf32" ? "f32" : type.str());
  if (type == "tf32")
    problem.compute = {"tf32"};
  if (isGemm)
    readGemm(row, problem);
  else
    readConv(row, problem, options);
  for (StringRef column : columns)
    if (!row.cells[column].empty() && !isKnown(column, isGemm))
      problem.ignored.push_back(("the column '" + column + "'").str());
  if (!row.error.empty())
    return badInput("{0}", row.error);
  if (Error error = problem.complete())
    return error;
  return problem;
}
