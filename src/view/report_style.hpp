#pragma once

namespace ductile::view {

/// Jobs have the classes j0 to j6, in Okabe and Ito's colours, which those who are colour-blind can tell apart too.
constexpr int job_colours = 7;

constexpr const char* report_style = R"css(
:root { color-scheme: light dark; --ink: #1c2430; --dim: #5d6878; --page: #f5f6f8; --card: #fff; --rule: #dfe3e9;
        --free: #e9ecf1; --bad: #c62828 }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e4e8ee; --dim: #9aa5b4; --page: #12161c; --card: #1b212a; --rule: #303946; --free: #2a323e;
          --bad: #ff7b72 }
}
* { box-sizing: border-box; print-color-adjust: exact }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--page); max-width: 1040px;
       margin: 0 auto; padding: 20px; overflow-wrap: anywhere }
h1 { font-size: 26px; margin: 0 }
h2 { font-size: 17px; margin: 0 0 6px }
h3 { font-size: 14px; margin: 14px 0 4px }
p { margin: 2px 0; color: var(--dim); font-size: 13px }
section, .figures div { background: var(--card); border: 1px solid var(--rule); border-radius: 8px; padding: 14px 18px }
section { margin-top: 12px; overflow-x: auto }
.figures, .pair { display: grid; gap: 12px }
.figures { grid-template-columns: repeat(auto-fit, minmax(170px, 1fr)); margin-top: 14px }
.figures b { display: block; font-size: 24px; line-height: 1.2 }
.pair { grid-template-columns: repeat(auto-fit, minmax(280px, 1fr)); column-gap: 32px }
table { border-collapse: collapse; width: 100%; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: 4px 12px 4px 0; white-space: nowrap }
th { color: var(--dim); font-weight: 500 }
td { border-top: 1px solid var(--rule) }
td.prose { white-space: normal; min-width: 140px }
td.wide { width: 20%; min-width: 110px }
td.time, .events td:first-child { width: 64px }
.bad { color: var(--bad) }
.bar { display: flex; height: 12px }
.hours .bar { height: 22px; margin-bottom: 10px }
.bar i, .key i { background: var(--colour) }
.key { margin-right: 14px; display: inline-block }
th .key { margin-right: 8px }
.key i { display: inline-block; width: 10px; height: 10px; border-radius: 2px; margin-right: 5px }
svg { display: block; width: 100% }
section > svg { min-width: 640px }
text { font-size: 12px; fill: var(--dim) }
.end { text-anchor: end } .middle { text-anchor: middle }
.area { fill: var(--colour) }
.free { fill: var(--free); --colour: var(--free) }
.grid { stroke: var(--dim); opacity: .2; pointer-events: none } .tick { stroke: var(--dim) }
.ideal { stroke: var(--dim); stroke-dasharray: 4 4 }
.setback { stroke: var(--bad); fill: var(--bad); --colour: var(--bad) }
polyline { fill: none; stroke: var(--colour); stroke-width: 2 }
.j0 { --colour: #0072b2 } .j1 { --colour: #e69f00 } .j2 { --colour: #009e73 } .j3 { --colour: #cc79a7 }
.j4 { --colour: #56b4e9 } .j5 { --colour: #d55e00 } .j6 { --colour: #f0e442 } .others { --colour: #a3adba }
.acquire { --colour: #b7c4d6 } .prepare { --colour: #7f95b3 } .wait { --colour: #4a6285 }
.agree { --colour: #f2c14e } .drain { --colour: #9c4f96 } .renew { --colour: #e4733c } .fill { --colour: #2a9d8f }
)css";

}  // namespace ductile::view
