// Every list on the page has a limit, and says so when it is reached. So no log makes a page large.

#include "view/report.hpp"

#include <algorithm>
#include <span>

#include "view/charts.hpp"
#include "view/report_style.hpp"

namespace ductile::view {
namespace {

constexpr size_t lanes_shown = 24;
constexpr size_t jobs_listed = 100;

class Page {
public:
    Page(const History& history, std::optional<JobId> job, Presence presence)
        : history_(history), only_(job), presence_(presence), span_(history.span()) {
        if (job) {
            const JobHistory& own = history.jobs().at(*job);
            span_ = {own.submitted, history.life_of(own).end};
        }
        for (const auto& [id, entry] : history.jobs()) {
            if (!job || id == *job) subjects_.push_back({&entry, id, history.core_hours_used(entry)});
        }
        std::ranges::stable_sort(subjects_, std::greater(), &Subject::used);
        for (size_t i = 0; i < std::min<size_t>(subjects_.size(), job_colours); ++i) {
            layer_of_[subjects_[i].id] = i;
            layers_.push_back({fmt::format("j{}", i), subjects_[i].job->name});
        }
        layers_.push_back({"others", "other jobs"});
    }

    Markup whole() const {
        const std::string title = only_ ? subjects_.front().job->name : "Pool " + history_.pool().name;
        return Markup(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0} &middot; Ductile</title><style>{1}</style></head><body>
<h1>{0}</h1>{2}
{3}
{4}
{5}
{6}
{7}
</body></html>
)",
                      title, Markup::verbatim(report_style), subtitle(), figures(), slots(), job_list(), details(),
                      incidents());
    }

private:
    struct Subject {
        const JobHistory* job;
        JobId id;
        double used;
    };

    size_t layer_of(JobId id) const { return layer_of_.contains(id) ? layer_of_.at(id) : layers_.size() - 1; }

    Markup subtitle() const {
        const PoolState& pool = history_.pool();
        std::string text = presence_ == Presence::running ? "Running"
                           : pool.stopped                 ? "Stopped"
                                                          : "Lost its coordinator";
        if (only_) {
            const JobHistory& job = *subjects_.front().job;
            text = fmt::format("A job{}, {}{}", pool.is_private ? "" : " in the pool " + pool.name,
                               describe_outcome(job, presence_), job.cause.empty() ? "" : ": " + job.cause);
        }
        Markup html("<p>{} &middot; {} from {}</p>", text, format_seconds(span_.seconds()),
                    format_local_time(span_.begin, "%F %T %Z"));
        if (only_ ? subjects_.front().job->predates_log : history_.is_partial()) {
            html.add(R"(<p class="bad">The log has dropped what came before that, and no figure here counts it.</p>)");
        }
        return html;
    }

    Markup figures() const {
        double used = 0;
        double at_peak = 0;
        size_t recoveries = 0;
        std::vector<Duration> pauses;
        for (const Subject& subject : subjects_) {
            used += subject.used;
            recoveries += subject.job->recoveries.size();
            at_peak += history_.core_hours_at_peak(*subject.job);
            for (const Resize& resize : subject.job->resizes) pauses.push_back(resize.pause);
        }
        std::ranges::sort(pauses);
        const size_t count = pauses.size();
        Markup html;
        const auto add = [&html](const std::string& figure, const std::string& meaning) {
            html.add("<div><b>{}</b><p>{}</p></div>", figure, meaning);
        };
        add(format_figure(used), "core-hours used");
        add(at_peak > 0 ? fmt::format("{:.0f}%", 100 * used / at_peak) : "-",
            fmt::format("of the {} at peak size", format_figure(at_peak)));
        add(std::to_string(count), count == 1 ? "resize" : "resizes");
        add(count > 0 ? format_duration((pauses[(count - 1) / 2] + pauses[count / 2]) / 2) : "-", "median pause");
        if (recoveries > 0) add(std::to_string(recoveries), recoveries == 1 ? "recovery" : "recoveries");
        return Markup(R"(<div class="figures">{}</div>)", html);
    }

    /// For one job, those that it used.
    std::vector<std::string> nodes_shown() const {
        std::vector<std::string> nodes = history_.node_order();
        if (only_) std::erase_if(nodes, [this](const auto& n) { return !subjects_.front().job->slots_on.contains(n); });
        return nodes;
    }

    /// Where nodes are many, neighbours share a lane.
    std::vector<Stack> lanes() const {
        const std::vector<std::string> nodes = nodes_shown();
        const size_t per_lane = (nodes.size() + lanes_shown - 1) / lanes_shown;
        std::vector<Stack> lanes;
        std::map<std::string, size_t> lane_of;
        for (size_t i = 0; i < nodes.size(); ++i) {
            if (i % per_lane == 0) {
                const size_t more = std::min(per_lane, nodes.size() - i) - 1;
                lanes.push_back({.label = more > 0 ? fmt::format("{} +{}", nodes[i], more) : nodes[i]});
                lanes.back().layers = layers_;
            }
            lane_of[nodes[i]] = lanes.size() - 1;
            history_.nodes().at(nodes[i]).add_means(span_, lanes.back().capacity);
        }
        for (const auto& [id, job] : history_.jobs()) {
            for (const auto& [node, held] : job.slots_on) {
                if (lane_of.contains(node)) held.add_means(span_, lanes[lane_of[node]].layers[layer_of(id)].slots);
            }
        }
        return lanes;
    }

    Markup slots() const {
        Stack total{.label = "slots", .layers = layers_};
        for (const auto& [name, slots] : history_.nodes()) slots.add_means(span_, total.capacity);
        for (const auto& [id, job] : history_.jobs()) job.slots.add_means(span_, total.layers[layer_of(id)].slots);
        std::vector<Mark> setbacks;
        for (const Incident& incident : history_.incidents()) {
            if (incident.is_setback && is_shown(incident)) setbacks.push_back({incident.time, incident.text});
        }
        Markup legend;
        for (const Layer& layer : total.layers) {
            if (std::ranges::max(layer.slots) > 0) legend.add("{}", key(layer.style, layer.name));
        }
        legend.add("{}{}", key("free", "free"), setbacks.empty() ? Markup() : key("setback", "failure"));
        return Markup("<section><h2>Slots over time</h2><p>{}</p>{}{}<h3>By node</h3>{}</section>", legend,
                      draw_total(span_, total, setbacks), bill(), draw_lanes(span_, lanes()));
    }

    /// A shrink saves nothing while the pool keeps the slots, which the figures for a job do not show.
    Markup bill() const {
        if (only_ && !history_.pool().is_private) return {};
        return Markup("<p>With the free slots, which a scheduler charges for too, that is <b>{}</b> core-hours.</p>",
                      format_figure(history_.core_hours_of_nodes(span_)));
    }

    Markup job_list() const {
        if (only_) return {};
        Markup html("<section><h2>Jobs</h2>");
        if (subjects_.size() > jobs_listed) {
            html.add("<p>The {} of {} that used most.</p>", jobs_listed, subjects_.size());
        }
        html.add(R"(<table class="jobs"><tr><th>Job<th>State<th>Waited<th>Ran<th>Peak size<th>Resizes)"
                 "<th>Core-hours<th>At peak size</tr>");
        for (const auto& [job, id, used] : std::span(subjects_).first(std::min(subjects_.size(), jobs_listed))) {
            const Span life = history_.life_of(*job);
            html.add(R"(<tr><td class="prose">{}<td>{}<td>{}<td>{}<td>{}<td>{}<td>{}<td>{}</tr>)",
                     key(layers_[layer_of(id)].style, job->name), describe_outcome(*job, presence_),
                     job->predates_log ? "-" : format_seconds(life.begin - job->submitted),
                     format_seconds(life.seconds()), job->peak_size, job->resizes.size(), format_figure(used),
                     format_figure(history_.core_hours_at_peak(*job)));
        }
        html.add("</table></section>");
        return html;
    }

    Markup details() const {
        Markup html;
        for (size_t i = 0; i + 1 < layers_.size(); ++i) {
            const JobHistory& job = *subjects_[i].job;
            // The list of jobs has all that there is to say of such a one.
            if (!only_ && job.resizes.empty() && job.recoveries.empty() && job.steps_per_second.empty()) continue;
            html.add("<section><h2>{}</h2>{}</section>", key(layers_[i].style, job.name),
                     job_details(history_, job, layers_[i].style, span_.begin));
        }
        if (subjects_.size() > job_colours) {
            html.add("<p>For any other job, see <code>ductile report JOB</code>.</p>");
        }
        return html;
    }

    bool is_shown(const Incident& incident) const {
        return incident.time >= span_.begin && incident.time <= span_.end &&
               (!only_ || !incident.job || incident.job == only_);
    }

    Markup incidents() const {
        Markup html("<section><h2>Events</h2>");
        if (history_.incidents().size() == History::incidents_kept) {
            html.add("<p>The latest; <code>ductile events</code> has more.</p>");
        }
        html.add(R"(<table class="events"><tr><th>At<th>What</tr>)");
        for (const Incident& incident : history_.incidents()) {
            if (!is_shown(incident)) continue;
            html.add(R"(<tr><td title="{}">{}<td class="prose{}">{}</tr>)", format_local_time(incident.time, "%F %T"),
                     format_offset(incident.time - span_.begin), incident.is_setback ? " bad" : "", incident.text);
        }
        html.add("</table></section>");
        return html;
    }

    const History& history_;
    std::optional<JobId> only_;
    Presence presence_;
    Span span_;
    std::vector<Subject> subjects_;  ///< The jobs that the page is about; first the one that used most.
    std::vector<Layer> layers_;      ///< Empty ones: for the first subjects, and last for all other jobs.
    std::map<JobId, size_t> layer_of_;
};

}  // namespace

std::string render_report(const History& history, std::optional<JobId> job, Presence presence) {
    return Page(history, job, presence).whole().text();
}

}  // namespace ductile::view
