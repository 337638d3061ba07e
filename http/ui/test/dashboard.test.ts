// TestDashboard, in cmd/wardrikd/e2e, runs this against three daemons and a fake model.
// The parts share that cluster, so their order matters: the first finds it empty, and the last kills a node.
import "./views";
import "./hostile";
import "./access";
import "./files";
import "./approvals";
import "./editing";
import "./chat";
import "./admin";
import "./everyday";
import "./outage";
import "./attachments";
import "./delegation";
import "./fleet";
import "./damage";
import "./channels";
import "./erasure";
import "./memory";
import "./record";
import "./journey";
