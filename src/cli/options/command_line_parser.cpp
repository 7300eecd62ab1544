// The one file that includes CLI11. It includes little else, so that it is seldom compiled.

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/options/command_line.hpp"

namespace ductile::cli {
namespace {

class HelpFormat : public CLI::Formatter {
public:
    explicit HelpFormat(std::string usage) : usage_(std::move(usage)) { column_width(30); }

    std::string make_usage(const CLI::App* /*app*/, std::string /*name*/) const override {
        return "\nUsage: " + usage_ + "\n";
    }
    std::string make_option_opts(const CLI::Option* option) const override {
        return option->get_expected_min() == 0 ? "" : " " + option->get_type_name();
    }

private:
    std::string usage_;
};

}  // namespace

Arguments CommandLine::take_options(const Arguments& arguments, bool stop_at_word) {
    CLI::App app(summary_, command_);
    app.formatter(std::make_shared<HelpFormat>(command_ + " " + usage_));
    app.footer(footer_)->allow_extras()->prefix_command(stop_at_word);
    app.set_help_flag("-h,--help", "Show this help");
    for (Option& option : options_) {
        if (option.value_name.empty()) {
            app.add_flag_callback(
                   option.names, [&option] { option.take(""); }, option.help)
                ->disable_flag_override()
                ->group(option.heading);
            continue;
        }
        const auto take_all = [&option](const CLI::results_t& values) {
            for (const std::string& value : values) option.take(value);
            return true;
        };
        app.add_option(option.names, CLI::callback_t(take_all), option.help)
            ->type_name(option.value_name)
            ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
            ->group(option.heading);
    }
    try {
        app.parse(Arguments(arguments.rbegin(), arguments.rend()));
    } catch (const CLI::CallForHelp&) {
        throw HelpRequested{app.help()};
    } catch (const CLI::ParseError& error) {
        refuse(error.what());
    }
    return app.remaining();
}

}  // namespace ductile::cli
