# frozen_string_literal: true

require "tollgate/rack"

RSpec.describe Tollgate::Rack do
  # Rack::Lint checks each side of the middleware.
  def client_of(middleware, *arguments, **options, &app)
    Rack::MockRequest.new(Rack::Lint.new(middleware.new(Rack::Lint.new(app), *arguments, **options)))
  end

  def text(status, body = ["ok"], headers = {}) = [status, { "content-type" => "text/plain", **headers }, body]

  def hang_up = proc { raise IOError }

  def problem(response) = [response.status, JSON.parse(response.body)["reason"]]

  it "leaves a limit that is not registered to the server, as its own error" do
    %i[with_rate_limit with_semaphore].each do |macro|
      refund = Class.new { include Tollgate::Lockable }
      refund.public_send(macro, :unregistered)
      expect { refund.guarded { raise } }.to raise_error(Tollgate::InvalidInput, /unregistered/) do |error|
        expect { described_class.response_to(error) }.to raise_error(error)
      end
    end
  end

  describe Tollgate::Rack::GuardMiddleware do
    it "gives a rate's headers and then a 429, by the peer's address", :typed do
      guard = gate.guard("api", rate_limit: { key: "{client_ip}{path}", limits: "1/min" })
      client = client_of(described_class, guard) { text(200) }
      first, second = %w[2001:db8::1 2001:db8::2].map do |address|
        client.get("/a?x=1", "REMOTE_ADDR" => address, "HTTP_X_FORWARDED_FOR" => SecureRandom.hex)
      end
      expect([first.body, first["RateLimit-Remaining"], second["Retry-After"]]).to eq %w[ok 0 60]
      expect(problem(second)).to eq [429, "rate_limited"]
    end

    it "leaves the headers of an inner refusal and suspension alone" do
      outer = gate.guard("outer", rate_limit: { key: "requests", limits: "5/min" })
      inner = gate.guard("inner", rate_limit: { key: "tokens", limits: "100/day", cost: 60 })
      app = described_class.new(proc { text(200) }, inner)
      client = client_of(described_class, outer) { |env| app.call(env) }
      answers = Array.new(2) { client.get("/") }
      gate.suspend("tokens")
      answers << client.get("/")
      expect(answers.map { |it| [it.status, it["RateLimit-Limit"]] }).to eq [[200, "5"], [429, "100"], [503, nil]]
    end

    it "counts a client_ip from inputs by its network too" do
      guard = gate.guard("api", rate_limit: { key: "{client_ip}", limits: "1/min" })
      inputs = ->(request) { { client_ip: request.get_header("HTTP_X_REAL_IP") } }
      client = client_of(described_class, guard, inputs:) { text(200) }
      answers = %w[2001:db8::1 2001:db8::2 2001:db8:1::1].map { |address| client.get("/", "HTTP_X_REAL_IP" => address) }
      expect(answers.map(&:status)).to eq [200, 429, 200]
    end

    it "takes inputs, only and a ticket's header", :typed do
      guard = gate.guard("post", ordered_lock: "account:{account}")
      inputs = ->(request) { { "account" => request.params["account"] } }
      client = client_of(described_class, guard, inputs:, only: :post?.to_proc, ticket_header: "X-Ticket") { text(200) }
      first, second = Array.new(2) { guard.issue(account: 7) }
      expect([client.get("/").status, client.post("/", "HTTP_X_TICKET" => first).status]).to eq [200, 400]
      statuses = [second, first, second, first, "\xff".b].map { |it| client.post("/?account=7", "HTTP_X_TICKET" => it) }
      expect(statuses.map(&:status)).to eq [429, 200, 200, 409, 400]
    end

    it "ends the permit by the status, once the body has been sent" do
      streamed = Enumerator.new { |out| out << (Tollgate.current_permit && holders.to_s) }
      broken = Enumerator.new { raise "broken" }
      responses = [text(200, streamed), text(404), text(503), text(200, broken)]
      client = client_of(described_class, gate.guard("g", lock: "k", history: 9)) do |env|
        clock.advance(1)
        expect(env["tollgate.permit"]).to be Tollgate.current_permit
        responses.shift or raise "own"
      end
      expect(Array.new(3) { client.get("/").body }).to eq %w[1 ok ok]
      expect { client.get("/") }.to raise_error("broken")
      expect { client.get("/") }.to raise_error("own")
      expect(outcomes).to eq %i[success failure retry failure failure]
    end

    it "counts a hang-up in mid-body by the status" do
      app = described_class.new(->(_) { text(200, %w[a b].each) }, gate.guard("g", lock: "k", history: 9))
      body = app.call(Rack::MockRequest.env_for("/")).last
      expect { body.each(&hang_up) }.to raise_error(IOError)
      body.close
      expect(outcomes).to eq [:success]
    end

    it "ends the permit of a body that outer middleware has dropped" do
      app = described_class.new(->(_) { text(200, %w[a b].each) }, gate.guard("g", lock: "k"))
      env = Rack::MockRequest.env_for("/", "rack.after_reply" => [])
      app.call(env)
      expect { env["rack.after_reply"].each(&:call) }.to change { holders }.from(1).to(0)
    end

    it "says what is wrong before the first request" do
      guard = gate.guard("g", lock: "{tenant}")
      expect { described_class.new(nil, guard) }.to raise_error(ArgumentError, /needs the input "tenant"/)
      expect { described_class.new(nil, guard, inputs: -> {}, wait: "soon") }.to raise_error(ArgumentError, /wait/)
      expect { described_class.new(nil, "g") }.to raise_error(ArgumentError, /guard/)
    end
  end

  it "answers for a route's own guard, and shows nothing of the store", :typed do
    expect { Tollgate::Gate.new("sqlite:/dev/null/secret.db").ping }.to raise_error(Tollgate::StoreError) do |error|
      status, _, body = described_class.response_to(error)
      expect([status, body.join]).to match [503, /\A(?!.*secret).*store_error/]
    end
    expect { described_class.response_to(IOError.new) }.to raise_error(IOError)
  end

  describe Tollgate::Rack::IdempotencyMiddleware do
    let(:options) { { caller: ->(request) { request.get_header("HTTP_AUTHORIZATION") }, retain: "1h" } }
    let(:runs) { [] }

    def request(key: "one", user: "ann", input: "5")
      { method: "POST", input:, "HTTP_IDEMPOTENCY_KEY" => key, "HTTP_AUTHORIZATION" => user }.compact
    end

    it "replays a response to the same request of the same caller", :typed do
      client = client_of(described_class, gate, **options, required: true, max_body: 9) do |env|
        text(201, [(runs << env["rack.input"].read).size.to_s, "\xff".b], "set-cookie" => "a=1\nb=2")
      end
      first, second = Array.new(2) { client.post("/?q=%C3%A9", request) }
      expect([second.status, second.body.b, second["set-cookie"]]).to eq [201, first.body.b, "a=1\nb=2"]
      expect([second["idempotent-replayed"], client.post("/", request(user: "bob")).body[0]]).to eq %w[true 2]
      refused = [{}, { input: "x" * 10 }, { key: nil }, { key: "\xff".b }, { user: nil }]
      expect(refused.map { |its| problem(client.post("/", request(**its))) })
        .to eq [[422, "fingerprint_mismatch"], [413, "too_large"], [400, "invalid"], [400, "invalid"], [400, "no_key"]]
      expect([client.get("/").status, runs]).to eq [201, ["5", "5", ""]]
    end

    it "leaves the key open after a 503 or an exception, and closed after a long response" do
      responses = [text(503), nil, text(200, ["x" * 70_000])]
      client = client_of(described_class, gate, **options) { responses.shift or raise "own" }
      expect(client.post("/", request).status).to eq 503
      expect { client.post("/", request) }.to raise_error("own")
      expect(client.post("/", request).body.size).to eq 70_000
      expect(problem(client.post("/", request))).to eq [409, "once_done"]
    end

    it "guards each try of middleware further out, and passes through if it is used twice" do
      inner = described_class.new(->(_) { (runs << 1).one? ? raise(IOError) : text(201, ["paid"]) }, gate, **options)
      app = described_class.new(inner, gate, **options)
      env = Rack::MockRequest.env_for("/", request)
      expect { app.call(env) }.to raise_error(IOError)
      expect(Rack::MockResponse.new(*app.call(env)).body).to eq "paid"
      expect([Rack::MockRequest.new(app).post("/", request).body, runs.size]).to eq ["paid", 2]
    end

    Support::SHARED_STORES.each do |store|
      it "gives 50 duplicates one charge, although the first hangs up (#{store})" do
        use_store(store)
        app = described_class.new(->(_) { text(201, ["charge ", (runs << 1).size.to_s].each) }, gate, **options)
        first = app.call(Rack::MockRequest.env_for("/", request)).last
        others = Array.new(49) { Thread.new { Rack::MockRequest.new(app).post("/", request).body } }
        eventually { waiters == 49 }
        expect { first.each(&hang_up) }.to raise_error(IOError)
        first.close
        expect([others.map(&:value).uniq, runs]).to eq [["charge 1"], [1]]
      end
    end
  end
end
