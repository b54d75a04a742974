// The names of the files sent with a message.
import { FileText } from "lucide-react";

export default (
  <div className="sx-chips sx-files">
    {props.names.map((name, index) => (
      <div key={index} className="sx-chip">
        <FileText className="sx-icon" />
        <span>{name}</span>
      </div>
    ))}
  </div>
);
