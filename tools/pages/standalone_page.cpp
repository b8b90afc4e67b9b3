#include "sluice/tools/pages/standalone_page.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "sluice/tools/pages/page_files.hpp"

namespace sluice {
namespace {

std::string_view embedded(const std::string& name) {
  static constexpr PageFile kOwnFiles[] = {
#include <standalone_pages.inc>
  };
  const std::string path = "/" + name;
  const auto* own = std::ranges::find(kOwnFiles, path, &PageFile::path);
  return own != std::end(kOwnFiles) ? own->content
                                    : std::ranges::find(monitor_page_files(), path, &PageFile::path)->content;
}

std::string replaced(std::string_view text, char letter, std::string_view with) {
  std::string result;
  for (const char next : text) next == letter ? result += with : result += next;
  return result;
}

std::string as_html(std::string_view text) {
  return replaced(replaced(text, '&', "&amp;"), '<', "&lt;");
}

}  // namespace

std::string standalone_page(const StandalonePage& page) {
  std::string html = fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{0}</title>
<style>{1}</style>
<h1>{0}</h1>
)",
                                 as_html(page.title), embedded("page.css"));
  for (const std::string& paragraph : page.paragraphs) html += "<p>" + as_html(paragraph) + "</p>\n";
  if (!page.warning.empty()) html += "<p class=\"warning\">Warning: " + as_html(page.warning) + ".</p>\n";
  html += "<main></main>\n<script>const data = " + replaced(page.data, '<', "\\u003c") + ";</script>\n";
  html += fmt::format("<script>{}</script>\n", embedded("page.js"));
  for (const std::string& script : page.scripts) html += fmt::format("<script>{}</script>\n", embedded(script));
  return html + "</html>\n";
}

}  // namespace sluice
