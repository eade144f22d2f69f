# Runs files of Minitest or test-unit, and reports each test as the pytest plugin does.
require "json"

module PullwrightReport
  ROOT = File.join(ENV.fetch("PULLWRIGHT_ROOT"), "")
  REQUEST = JSON.parse(File.read(ENV.fetch("PULLWRIGHT_REQUEST")))
  FILE = File.open(ENV.fetch("PULLWRIGHT_REPORT"), "a").tap { |file| file.sync = true }
  # The test file that was being loaded when each class of tests first had any.
  FILES = {}

  def self.emit(event, test, message = "")
    FILE.puts(JSON.generate(event: event, test: test, message: message.dup.force_encoding("UTF-8").scrub))
  end

  # Runs a test unless it is to be left out. The block returns its outcome and message.
  def self.watch(test_case, name)
    test = [FILES.fetch(test_case.class, ""), "#{test_case.class}##{name}"]
    return if REQUEST["skip"].include?(test)

    emit("started", test)
    event, message = yield
    emit(event, test, message.to_s)
  end

  def self.load_file(file)
    require File.join(ROOT, file)
  rescue ScriptError, StandardError => error
    emit("failed", [file, ""], "#{error.class}: #{error.message}\n#{error.backtrace.first(5).join("\n")}")
  ensure
    cases = defined?(Minitest::Runnable) ? Minitest::Runnable.runnables.dup : []
    cases += Test::Unit::TestCase::DESCENDANTS if defined?(Test::Unit::TestCase::DESCENDANTS)
    cases.each { |test_case| FILES[test_case] ||= file }
  end

  module ForMinitest
    def run
      result = nil
      PullwrightReport.watch(self, name) do
        result = super()
        [result.skipped? ? "skipped" : result.passed? ? "passed" : "failed", result.to_s]
      end
      result || Minitest::Result.from(self).tap { |skipped| skipped.time = 0 }
    end
  end

  module ForTestUnit
    def run(result, *rest, **options, &block)
      PullwrightReport.watch(self, local_name) do
        known = result.faults.size
        super(result, *rest, **options, &block)
        faults = result.faults.drop(known).reject { |fault| fault.is_a?(Test::Unit::Notification) }
        failures = faults.select { |fault| fault.is_a?(Test::Unit::Failure) || fault.is_a?(Test::Unit::Error) }
        [failures.any? ? "failed" : faults.any? ? "skipped" : "passed", failures.map(&:long_display).join("\n")]
      end
    end
  end
end

request = PullwrightReport::REQUEST
files = request["only"].map(&:first).uniq
files = (request["first"] + request["files"]).uniq if files.empty? || files.include?("")
files.select { |file| File.exist?(File.join(PullwrightReport::ROOT, file)) }.each { |file| PullwrightReport.load_file(file) }
if defined?(Minitest::Test)
  Minitest::Test.prepend(PullwrightReport::ForMinitest)
  # The same order on both sides.
  ARGV.push("--seed", "1")
  Minitest.autorun
end
Test::Unit::TestCase.prepend(PullwrightReport::ForTestUnit) if defined?(Test::Unit::TestCase)
